"""The output folder: LAYER/LABEL.npy, and a manifest that says what made them."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from svcca._base.files import atomic_write
from svcca._reading.array_files import File

_FORMAT = "svcca-activations"
_VERSION = 1
_SECTIONS = ("model", "options", "rows", "sets")


def digest(sentences: Sequence[str]) -> str:
    """Return a hash of the sentences that is blind to how their file was encoded."""
    return hashlib.sha256(json.dumps(list(sentences)).encode()).hexdigest()


class Store:
    """A folder of activations. A set enters the manifest only after all its files are whole."""

    def __init__(self, folder: Path) -> None:
        if folder.exists() and not folder.is_dir():
            raise NotADirectoryError(f"{folder} is a file; the output must be a folder")
        self.folder = folder
        self._path = folder / "manifest.json"
        self._header: dict[str, Any] = {}
        self._stored = self._read()

    def check(self, section: str, values: Mapping[str, Any]) -> None:
        """Refuse to go on if the folder was filled with other `values`."""
        for key, value in values.items():
            old = self._stored.get(section, {}).get(key, value)
            if old != value:
                raise self._mixing(f"{key.replace('_', ' ')} = {old!r}, not {value!r}")

    def check_set(self, label: str, entry: Mapping[str, Any]) -> None:
        """Refuse to go on if `label` was made from other text, or with other language names."""
        sets = self._stored.get("sets", {})
        for other in sets:
            if other != label and other.casefold() == label.casefold():
                raise self._mixing(f"the label {other!r}, whose file {label!r} could overwrite")
        for key, value in entry.items():
            old = sets.get(label, {}).get(key, value)
            if old != value and key.endswith("sha256"):
                raise self._mixing(f"a different text for {label!r}")
            if old != value:
                raise self._mixing(
                    f"{key.replace('_', ' ')} = {old!r} for {label!r}, not {value!r}"
                )

    def begin(self, header: dict[str, Any]) -> None:
        """Claim the folder for the model, options and rows in `header`."""
        self._header = header
        self._update({})

    def finished(self, label: str) -> dict[str, Any] | None:
        """Return the manifest's entry for `label`, if every one of its files is whole."""
        entry: dict[str, Any] | None = self._stored.get("sets", {}).get(label)
        layers = self._header["options"]["layers"]
        if entry is not None and all(self._whole(self._file(name, label)) for name in layers):
            return entry
        return None

    def save(
        self, label: str, states: Mapping[str, NDArray[np.float32]], entry: dict[str, Any]
    ) -> None:
        """Write every layer of one set, then record it."""
        self._update({})  # another process may have claimed the folder since
        for layer, array in states.items():
            with atomic_write(self._file(layer, label)) as file:
                np.save(file, array, allow_pickle=False)
        self._update({label: entry})

    def _file(self, layer: str, label: str) -> Path:
        return self.folder / layer / f"{label}.npy"

    def _whole(self, path: Path) -> bool:
        try:
            shape = File.at(path).shape
        except (OSError, ValueError):
            return False
        return len(shape) == 2 and bool(shape[0] == self._header["rows"]["sentences"])

    def _update(self, sets: dict[str, Any]) -> None:
        # Reading it again keeps what a process working on other languages has added.
        self._stored = self._read()
        old, new = self._stored.get("model", self._header["model"]), self._header["model"]
        if old.get("sha256") != new["sha256"]:
            same = " as it was then" if old.get("name") == new["name"] else ""
            raise self._mixing(f"another model ({old.get('name')}{same})")
        self.check("options", self._header["options"])
        self.check("rows", self._header["rows"])
        manifest = {"format": _FORMAT, "version": _VERSION, **self._header, **self._stored}
        manifest["sets"] = dict(sorted({**self._stored.get("sets", {}), **sets}.items()))
        if manifest != self._stored:
            with atomic_write(self._path) as file:
                file.write(json.dumps(manifest, indent=1).encode() + b"\n")
        self._stored = manifest

    def _read(self) -> dict[str, Any]:
        filled = any(self.folder.glob("??coder.*/*.npy"))
        if not self._path.exists():
            if filled:
                raise self._mixing("unknown settings (it has no manifest.json)")
            return {}
        try:
            manifest = json.loads(self._path.read_bytes())
        except ValueError:
            manifest = None
        ours = isinstance(manifest, dict) and manifest.get("format") == _FORMAT
        if ours and manifest.get("version") != _VERSION:
            raise ValueError(
                f"{self._path} has format version {manifest.get('version')}, and this release "
                f"reads version {_VERSION}; upgrade svcca"
            )
        if not (ours and all(isinstance(manifest.get(key), dict) for key in _SECTIONS)):
            raise ValueError(
                f"{self._path} is damaged or was not written by svcca; choose another output folder"
            )
        # A run that failed before its first result leaves nothing to protect.
        return dict(manifest) if filled else {}

    def _mixing(self, what: str) -> ValueError:
        return ValueError(
            f"{self.folder} holds results made with {what}; "
            "choose another output folder, or delete this one"
        )

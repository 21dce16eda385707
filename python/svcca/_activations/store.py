"""The output folder: LAYER/LABEL.npy, and a manifest that says what made them."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from svcca._base.extras import require
from svcca._base.files import atomic_write
from svcca._reading.array_files import File
from svcca._version import __version__

SEVERAL_ROWS = ("positions", "words")  # the poolings that give a sentence more than one

_FORMAT = "svcca-activations"
# Version 1 holds a mean over each whole sentence, and is still written for that, so that the
# release that knows no other refuses only the folders that it would misread.
_VERSIONS = (1, 2)
_PLAIN = {"pool": "mean", "skip": 0}
_PATIENCE = 600  # seconds, for another process to write one set
_SECTIONS = ("model", "options", "rows", "sets")


def digest(sentences: Sequence[str]) -> str:
    """Return a hash of the sentences that is blind to how their file was encoded."""
    return hashlib.sha256(json.dumps(list(sentences)).encode()).hexdigest()


def row_groups(path: Path) -> NDArray[np.int64] | None:
    """Return the sentence of each row of a stored set, or None if each row is a sentence."""
    groups = _groups_file(path.parent.parent, path.parent.name, path.stem)
    return np.load(groups) if groups.is_file() else None


def _groups_file(folder: Path, layer: str, label: str) -> Path:
    return folder / "groups" / layer.partition(".")[0] / f"{label}.npy"


def _shape(path: Path) -> tuple[int, ...]:
    try:
        return File.at(path).shape
    except (OSError, ValueError):
        return ()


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
        stored = self._stored and _PLAIN | self._stored[section]
        for key, value in values.items():
            old = stored.get(key, value)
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
            if old != value:
                what = f"{key.replace('_', ' ')} = {old!r} for {label!r}, not {value!r}"
                raise self._mixing(f"a different text for {label!r}" if "sha256" in key else what)

    def begin(self, header: dict[str, Any]) -> None:
        """Claim the folder for the model, options and rows in `header`."""
        self._header = header
        with self._lock():
            self._update({})

    def finished(self, label: str) -> dict[str, Any] | None:
        """Return the manifest's entry for `label`, if every one of its files is whole."""
        entry: dict[str, Any] | None = self._stored.get("sets", {}).get(label)
        for layer in self._header["options"]["layers"]:
            rows: tuple[int, ...] = (self._header["rows"]["sentences"],)
            if self._header["options"]["pool"] in SEVERAL_ROWS:
                rows = _shape(_groups_file(self.folder, layer, label))
            if not rows or _shape(self._file(layer, label))[:-1] != rows:
                return None
        return entry

    def save(
        self,
        label: str,
        states: Mapping[str, NDArray[np.float32]],
        groups: Mapping[str, NDArray[np.int64]],
        entry: dict[str, Any],
    ) -> None:
        """Write every layer of one set and, by layer, its rows' sentences; then record it."""
        files: dict[Path, NDArray[Any]] = {self._file(n, label): x for n, x in states.items()}
        if self._header["options"]["pool"] in SEVERAL_ROWS:
            files |= {_groups_file(self.folder, n, label): x for n, x in groups.items()}
        with self._lock():
            self._update({})  # another process may have claimed the folder or the label since
            self.check_set(label, entry)
            for path, array in files.items():
                with atomic_write(path) as file:
                    np.save(file, array, allow_pickle=False)
            self._update({label: entry})

    def _lock(self) -> Any:
        # A file that exists while it is held: cluster file systems often lack flock.
        self.folder.mkdir(parents=True, exist_ok=True)
        filelock = require("filelock", extra="hf", purpose="Extracting hidden states")
        try:
            return filelock.SoftFileLock(self.folder / ".lock").acquire(_PATIENCE)
        except filelock.Timeout as error:  # as after a kill on another machine
            raise TimeoutError(f"delete {error.lock_file}, if no other run holds it") from None

    def _file(self, layer: str, label: str) -> Path:
        return self.folder / layer / f"{label}.npy"

    def _update(self, sets: dict[str, Any]) -> None:
        # Reading it again keeps what a process working on other languages has added.
        self._stored = self._read()
        old, new = self._stored.get("model", self._header["model"]), self._header["model"]
        if old.get("sha256") != new["sha256"]:
            same = " as it was then" if old.get("name") == new["name"] else ""
            raise self._mixing(f"another model ({old.get('name')}{same})")
        self.check("options", self._header["options"])
        self.check("rows", self._header["rows"])
        manifest = {"format": _FORMAT, "version": 2, **self._header}
        if _PLAIN.items() <= (options := self._header["options"]).items():
            manifest.update(version=1, options={k: options[k] for k in options if k not in _PLAIN})
        manifest |= self._stored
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
        if ours and manifest.get("version") not in _VERSIONS:
            raise ValueError(
                f"{self._path} has format version {manifest.get('version')}, and this release "
                f"reads up to version {_VERSIONS[-1]}; upgrade svcca"
            )
        if not (ours and all(isinstance(manifest.get(key), dict) for key in _SECTIONS)):
            raise ValueError(
                f"{self._path} is damaged or was not written by svcca {__version__}; "
                "upgrade svcca, or choose another output folder"
            )
        # A run that failed before its first result leaves nothing to protect.
        return dict(manifest) if filled else {}

    def _mixing(self, what: str) -> ValueError:
        return ValueError(
            f"{self.folder} holds results made with {what}; "
            "choose another output folder, or delete this one"
        )

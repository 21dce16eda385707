"""An output folder that holds one run, whole.

A run writes its files under `.svcca/new`, holding the folder's lock. Only when all are finished
does it move every old file out, and then every new one in, so no moment shows files of both.
run.json, which lists a run's files, is the first to go and the last to come. While files move,
`.svcca/journal.json` lists both runs', so that after a kill the next run knows them for its own.
"""

import contextlib
import json
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, Self

from svcca._base.files import atomic_write

RECORD, REPORT = "run.json", "report.html"

# The first release listed no files.
_RELEASED_IN_A_LAYER = (
    *("similarity.csv", "chance.csv", "adjusted.csv", "embedding.csv"),
    *("map.png", "heatmap.png", RECORD),
)
_RELEASED_ON_TOP = ("explained.csv", "layers.png", REPORT)


class OutputFolder:
    """A context in which to `create` files and then `publish` them; otherwise nothing changes."""

    def __init__(self, path: Path) -> None:
        self.path, self._work = path, path / ".svcca"
        self._journal = self._work / "journal.json"
        self.names: list[str] = []

    def __enter__(self) -> Self:
        from filelock import FileLock, Timeout

        self._lock = FileLock(self._work / "lock")
        try:
            self._work.mkdir(parents=True, exist_ok=True)
            try:
                self._lock.acquire(blocking=False)
            except Timeout:
                print(f"svcca: waiting for another run to finish in {self.path}", file=sys.stderr)
                self._lock.acquire()
            self._clear()
            (self._work / "new").mkdir()
        except OSError as error:
            reason = "it is a file" if self.path.is_file() else error.strerror
            raise OSError(f"cannot write into the folder {self.path}: {reason}") from None
        self._old = self._listed() or self._released()
        return self

    def __exit__(self, *_: object) -> None:
        self._clear()
        self._lock.release()

    @contextlib.contextmanager
    def create(self, name: str) -> Iterator[BinaryIO]:
        """Yield the file that will have this relative path."""
        self._require_ours(name)
        staged = self._work / "new" / name
        with self._naming(name):
            staged.parent.mkdir(parents=True, exist_ok=True)
            with staged.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
        self.names.append(name)

    def publish(self) -> None:
        """Replace the old run by the new, whose last file is its record; on failure, undo that."""
        for name in self.names:
            self._require_ours(name)
        old = sorted(self._old, key=lambda name: (name != RECORD, name != REPORT, name))
        moves = [(name, self.path, self._work / "old") for name in old if self._is_file(name)]
        moves += [(name, self._work / "new", self.path) for name in self.names]
        with contextlib.ExitStack() as undo:
            undo.callback(self._prune, self.names)
            if not self._journal.exists():
                undo.push(lambda *_: self._journal.unlink(True) if self._is_whole(moves) else None)
            with atomic_write(self._journal) as file:
                file.write(json.dumps({"version": 1, "outputs": [*old, *self.names]}).encode())
            for name, source, target in moves:
                with self._naming(name):
                    (target / name).parent.mkdir(parents=True, exist_ok=True)
                    undo.callback(_move_back, source / name, target / name)
                    (source / name).rename(target / name)
            undo.pop_all()
        self._journal.unlink()
        self._prune(old)

    def _is_file(self, name: str) -> bool:
        return (self.path / name).is_file() or (self.path / name).is_symlink()

    def _is_whole(self, moves: list[tuple[str, Path, Path]]) -> bool:
        return all(os.path.lexists(source / name) for name, source, _ in moves)

    def _require_ours(self, name: str) -> None:
        path = self.path / name
        if not os.path.lexists(path) or (name in self._old and self._is_file(name)):
            return
        # The first release wrote its layers one by one, and may have been stopped before the rest.
        if path.name in _RELEASED_IN_A_LAYER and _is_released(path.parent) and self._is_file(name):
            self._old |= {str(PurePosixPath(name).with_name(n)) for n in _RELEASED_IN_A_LAYER}
            return
        raise FileExistsError(
            f"{path} is in the way, and {self.path / RECORD} does not list it as an earlier run's; "
            "move it, or choose another folder"
        )

    def _listed(self) -> set[str]:
        names = _read(self._journal).get("outputs") or _record(self.path).get("outputs")
        paths = [Path(n) for n in names if isinstance(n, str)] if isinstance(names, list) else []
        return {path.as_posix() for path in paths if not path.anchor and ".." not in path.parts}

    def _released(self) -> set[str]:
        names = set(_RELEASED_IN_A_LAYER if _is_released(self.path) else ())
        report = self.path / REPORT
        if report.is_file() and b'{"format":"svcca-report","version":1,' in report.read_bytes():
            names.update(_RELEASED_ON_TOP)
            for layer in filter(_is_released, self.path.iterdir()):
                # A copy under another name is the user's, and so is a run with its own report.
                files = _record(layer).get("files", {}).values()
                if {Path(f).parent.name for f in files} == {layer.name} and not (
                    layer / REPORT
                ).exists():
                    names.update(f"{layer.name}/{name}" for name in _RELEASED_IN_A_LAYER)
        return names

    def _prune(self, names: list[str]) -> None:
        """Remove the folders that these files have left empty."""
        folders = {parent for name in names for parent in Path(name).parents[:-1]}
        for folder in sorted(folders, reverse=True):
            with contextlib.suppress(OSError):
                (self.path / folder).rmdir()

    def _clear(self) -> None:
        for name in ("new", "old"):
            shutil.rmtree(self._work / name, ignore_errors=True)

    @contextlib.contextmanager
    def _naming(self, name: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OSError(
                error.errno, error.strerror or str(error), str(self.path / name)
            ) from error


def _move_back(source: Path, target: Path) -> None:
    if not os.path.lexists(source):
        target.rename(source)


def _read(path: Path) -> dict[str, Any]:
    try:
        document = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return document if isinstance(document, dict) else {}


def _record(folder: Path) -> dict[str, Any]:
    record = _read(folder / RECORD)
    return record if record.get("format") == "svcca-run" else {}


def _is_released(folder: Path) -> bool:
    record = _record(folder)
    return bool(record) and "form" not in record

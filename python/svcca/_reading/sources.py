"""Finding the layers and sets that some paths hold, and naming them."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from svcca._base.warning import warn
from svcca._base.words import layer_order, listing, natural
from svcca._reading.array_files import FORMATS, KINDS, File, files_in

_NUMPY = (".npy", ".npz")

Layer = Mapping[str, File]


def find_layers(paths: Sequence[Path]) -> dict[str, Layer]:
    """Return layer -> label -> source. Sets that are not in layer folders have the layer "".

    Every header is read and checked, so that a damaged file is found before any long work.
    """
    if folders := _layer_folders(paths):
        numbered = all(name[-1].isdecimal() for name in folders)
        names = sorted(folders, key=layer_order) if numbered else folders
        return {name: _label(_in_folder(folders[name])) for name in names}
    sets = _label(file for path in paths for file in _files(path))
    first, *rest = sets.values()
    # Beside other arrays, one of three axes is more likely (batch, time, channels). MATLAB's
    # stacks may run along either end.
    stack = len(first.shape) == 3 and first.shape[0] and first.path.suffix.lower() != ".mat"
    if stack and not rest:
        sets = {str(i): file for i, file in enumerate(first.unstack())}
    return {"": sets}


def within_one_run(layers: Mapping[str, Layer]) -> dict[str, Layer]:
    """Return what there is to compare: the sets of each layer, or layers of one set each."""
    lonely = {name: sets for name, sets in layers.items() if len(sets) < 2}
    if len(lonely) == len(layers):
        alone = {name or label: file for name in lonely for label, file in lonely[name].items()}
        if len(alone) == 1:
            ((label, only),) = alone.items()
            raise ValueError(f"there is only one set to compare: {label!r}, of shape {only.shape}")
        return {"": alone}
    if lonely:
        warn(f"left out {listing(list(lonely))}: only one set to compare")
    labels = {label for sets in layers.values() for label in sets}
    kept = {name: sets for name, sets in layers.items() if name not in lonely}
    if short := [name for name, sets in kept.items() if len(sets) < len(labels)]:
        lacking = sorted({label for name in short for label in labels - set(kept[name])})
        warn(f"{listing(lacking)} missing from {listing(short, 4)}")
    return kept


def _visible(folder: Path) -> list[Path]:
    children = (child for child in folder.iterdir() if not child.name.startswith("."))
    return sorted(children, key=lambda child: natural(child.stem))


def _arrays(folder: Path, suffixes: Collection[str] = FORMATS) -> list[Path]:
    return [c for c in _visible(folder) if c.suffix.lower() in suffixes and not c.is_dir()]


def _contents(folder: Path) -> tuple[list[Path], list[Path]]:
    """Return a folder's files of arrays, and its folders of them.

    If any are NumPy's, only those count: a model's weights often lie beside its activations.
    """
    folders = [c for c in _visible(folder) if c.is_dir() and os.access(c, os.R_OK)]
    for suffixes in (_NUMPY, FORMATS):
        found = _arrays(folder, suffixes), [child for child in folders if _arrays(child, suffixes)]
        if any(found):
            break
    return found


def _layer_folders(paths: Sequence[Path]) -> dict[str, Path]:
    """Return the layers of one folder of them, or of several folders named as layers are."""
    if not all(path.is_dir() for path in paths):
        return {}
    if len(paths) == 1:
        files, folders = _contents(paths[0])
        return {} if files else {child.name: child for child in folders}
    named = {p.name: p for p in paths if re.fullmatch(r"(en|de)coder\.[0-9]+", p.name)}
    return named if len(named) == len(paths) and all(map(_arrays, paths)) else {}


def _files(path: Path) -> list[File]:
    if not path.is_dir():
        return files_in(path)
    files, below = _contents(path)
    if below and not files:
        raise ValueError(f"{path} is a folder of layers, which must be the only path given")
    if not files:
        raise ValueError(f"{path} holds no {KINDS} file, and no folder of them")
    if below:
        names = listing([child.name for child in below])
        warn(f"{path} holds arrays, so its folders {names} are not read")
    return _in_folder(path)


def _in_folder(folder: Path) -> list[File]:
    """Return a folder's arrays. Beside NumPy's files, others count if they hold more such sets."""
    paths = _arrays(folder)
    found = {path: files_in(path) for path in paths if path.suffix.lower() in _NUMPY}
    if not found:
        return [file for path in paths for file in files_in(path)]
    samples = next(iter(found.values()))[0].shape[:1]
    taken = {path.stem for path in found}
    taken |= {file.entry.name for files in found.values() for file in files}
    for path in [path for path in paths if path not in found]:
        try:
            files = files_in(path)
        except (ValueError, OSError, ImportError) as error:
            warn(f"passed over: {error}")
            continue
        if any(file.shape[:-1] != samples for file in files):
            warn(f"passed over {path}: its arrays do not have the samples of those beside it")
        elif taken & {path.stem, *(file.entry.name for file in files)} - {""}:
            warn(f"passed over {path}: a NumPy file beside it has the same name, or the same keys")
        else:
            found[path] = files
    return [file for path in paths for file in found.get(path, [])]


def _label(files: Iterable[File]) -> dict[str, File]:
    """Name each set after its file or key, adding folders only where names clash."""
    files = list(files)
    names = {(file.path, file.entry.name) for file in files}
    arrays = Counter(path for path, _ in names)
    # abspath, unlike resolve, keeps the names of links.
    stems = {path: Path(os.path.abspath(path)).with_suffix("").parts for path in arrays}  # noqa: PTH100
    found: dict[tuple[str, ...], File] = {}
    for file in files:
        if file.dtype.kind not in "biuf":
            hint = "; save bfloat16 as .safetensors or .pt" * (file.dtype == "V2")
            raise ValueError(f"{file} holds {file.dtype} values, not real numbers{hint}")
        parts = (*stems[file.path], file.entry.name) if arrays[file.path] > 1 else stems[file.path]
        if parts in found:
            raise ValueError(f"{found[parts].path} and {file.path} both give the set {parts[-1]!r}")
        found[parts] = file
    depths = dict.fromkeys(found, 1)
    while True:
        labels = {parts: "/".join(parts[-depth:]) for parts, depth in depths.items()}
        counts = Counter(labels.values())
        clashing = [p for p, label in labels.items() if counts[label] > 1 and depths[p] < len(p)]
        if not clashing:
            break
        for parts in clashing:
            depths[parts] += 1
    if len(counts) < len(found):
        raise ValueError(f"two sets would both be called {counts.most_common(1)[0][0]!r}")
    # A file name that is not valid Unicode could be written to no CSV or page.
    return {
        label.encode(errors="backslashreplace").decode(): found[parts]
        for parts, label in labels.items()
    }

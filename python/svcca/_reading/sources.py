"""Finding the layers and sets that some paths hold, and naming them."""

import os
import re
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from svcca._base.words import layer_order, listing, natural
from svcca._reading.array_files import File, files_in

_SUFFIXES = (".npy", ".npz")

Layer = Mapping[str, File]


def find_layers(paths: Sequence[Path]) -> dict[str, Layer]:
    """Return layer -> label -> source. Sets that are not in layer folders have the layer "".

    Every header is read and checked, so that a damaged file is found before any long work.
    """
    folders = _layer_folders(paths)
    if not folders:
        return {"": _label([file for path in paths for file in _files(path)])}
    numbered = all(name[-1].isdecimal() for name in folders)
    names = sorted(folders, key=layer_order) if numbered else folders
    return {name: _label(_arrays(folders[name])) for name in names}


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
        warnings.warn(f"left out {listing(list(lonely))}: only one set to compare", stacklevel=2)
    labels = {label for sets in layers.values() for label in sets}
    kept = {name: sets for name, sets in layers.items() if name not in lonely}
    if short := [name for name, sets in kept.items() if len(sets) < len(labels)]:
        lacking = sorted({label for name in short for label in labels - set(kept[name])})
        warnings.warn(f"{listing(lacking)} missing from {listing(short, 4)}", stacklevel=2)
    return kept


def _visible(folder: Path) -> list[Path]:
    children = (child for child in folder.iterdir() if not child.name.startswith("."))
    return sorted(children, key=lambda child: natural(child.stem))


def _arrays(folder: Path) -> list[Path]:
    return [c for c in _visible(folder) if c.suffix.lower() in _SUFFIXES and not c.is_dir()]


def _subfolders(folder: Path) -> list[Path]:
    readable = (c for c in _visible(folder) if c.is_dir() and os.access(c, os.R_OK))
    return [child for child in readable if _arrays(child)]


def _layer_folders(paths: Sequence[Path]) -> dict[str, Path]:
    """Return the layers of one folder of them, or of several folders named as layers are."""
    if not all(path.is_dir() for path in paths):
        return {}
    if len(paths) == 1:
        return {} if _arrays(paths[0]) else {child.name: child for child in _subfolders(paths[0])}
    named = {p.name: p for p in paths if re.fullmatch(r"(en|de)coder\.[0-9]+", p.name)}
    return named if len(named) == len(paths) and all(map(_arrays, paths)) else {}


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        path.stat()
        if path.suffix.lower() not in _SUFFIXES:
            raise ValueError(f"{path} is not a .npy file, a .npz file or a folder of them")
        return [path]
    files, below = _arrays(path), [child.name for child in _subfolders(path)]
    if below and not files:
        raise ValueError(f"{path} is a folder of layers, which must be the only path given")
    if not files:
        raise ValueError(f"{path} holds no .npy or .npz file, and no folder of them")
    if below:
        warnings.warn(
            f"{path} holds arrays, so its folders {listing(below)} are not read", stacklevel=2
        )
    return files


def _label(files: Sequence[Path]) -> dict[str, File]:
    """Name each set after its file or key, adding folders only where names clash."""
    found: dict[tuple[str, ...], File] = {}
    for path in files:
        sources = files_in(path)
        stem = Path(os.path.abspath(path)).with_suffix("").parts  # noqa: PTH100 (keep links' names)
        for source in sources:
            if source.dtype.kind not in "biuf":
                raise ValueError(f"{source} holds {source.dtype} values, not real numbers")
            key = (source.member or "").removesuffix(".npy")
            parts = (*stem, key) if len(sources) > 1 else stem
            if parts in found:
                raise ValueError(f"{found[parts].path} and {path} both give the set {parts[-1]!r}")
            found[parts] = source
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

"""What some paths are to be compared as: the form, and the sets of each of its parts."""

import os
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

from numpy.typing import NDArray

from svcca._base.words import layer_order, listing, natural
from svcca._reading.array_files import File
from svcca._reading.sources import find_layers, within_one_run

Sets = Mapping[Any, NDArray[Any] | File]
Key = TypeVar("Key", str, tuple[str, str])


class Part(NamedTuple):
    """The sets of one call of the library."""

    sets: Sets
    others: Sets | None = None


class Plan(NamedTuple):
    """A lone part has the name "". `labels` are what a groups table is about.

    `sides` names A and B. `depths` orders the layers of a paired comparison.
    """

    form: Literal["sets", "layers", "against", "paired"]
    parts: Mapping[str, Part]
    labels: Sequence[str]
    sides: tuple[str, str] = ("", "")
    depths: Sequence[str] = ()


def plan_within(paths: Sequence[Path]) -> Plan:
    """Compare the sets of each layer or, if each has one set, the layers."""
    found = find_layers(paths)
    layers = within_one_run(found)
    labels = list(dict.fromkeys(label for sets in layers.values() for label in sets))
    form: Literal["sets", "layers"] = "layers" if "" in layers and "" not in found else "sets"
    return Plan(form, {name: Part(sets) for name, sets in layers.items()}, labels)


def plan_against(paths: Sequence[Path], reference: Path) -> Plan:
    """Compare each set or layer of one side with each of the other, text by text."""
    sides = [_by_text(find_layers(each)) for each in (paths, [reference])]
    first, second = _names([Path(os.path.commonpath([p.absolute() for p in paths])), reference])
    if all(len(side) == 1 for side in sides):
        part = Part(*(next(iter(side.values())) for side in sides))
        labels = list(dict.fromkeys(label for sets in part if sets for label in sets))
        return Plan("against", {"": part}, labels, (first, second))
    named = [list(side) for side in sides if "" not in side]
    texts = _common(named[0], named[-1], "text", first, second)
    parts = {text: Part(*(side.get("") or side[text] for side in sides)) for text in texts}
    labels = list(dict.fromkeys([*texts, *(label for side in sides for label in side.get("", ()))]))
    return Plan("against", parts if texts[1:] else {"": parts[texts[0]]}, labels, (first, second))


def plan_paired(paths: Sequence[Path], reference: Path) -> Plan:
    """Compare each set of some runs with the reference's of the same layer and label."""
    *runs, second = _names([*paths, reference])
    if twice := [run for run, count in Counter(runs).items() if count > 1]:
        raise ValueError(f"the run {twice[0]!r} is given more than once")
    theirs, pairs = _by_place(reference), {}
    for run, path in sorted(zip(runs, paths, strict=True), key=lambda each: natural(each[0])):
        own = _by_place(path)
        if len(own) == len(theirs) == 1 and not path.is_dir():  # a lone file is named for its run
            own = dict(zip(theirs, own.values(), strict=True))
        shared = _common(list(own), list(theirs), "layer and label", run, second)
        for place in sorted(shared, key=lambda place: (layer_order(place[0]), natural(place[1]))):
            pairs[run, *place] = own[place], theirs[place]
    part = Part(*({key: pair[side] for key, pair in pairs.items()} for side in (0, 1)))
    labels = list(dict.fromkeys(label for _, _, label in pairs))
    depths = list(dict.fromkeys(layer or label for layer, label in theirs))
    return Plan("paired", {"": part}, labels, ("", second), depths)


def _by_text(layers: Mapping[str, Mapping[str, File]]) -> dict[str, dict[str, File]]:
    """Return text -> layer -> set. Sets outside layer folders serve every text, under ""."""
    texts: dict[str, dict[str, File]] = {}
    for layer, sets in layers.items():
        for label, file in sets.items():
            texts.setdefault(layer and label, {})[layer or label] = file
    return texts


def _by_place(path: Path) -> dict[tuple[str, str], File]:
    layers = find_layers([path])
    return {(layer, label): file for layer in layers for label, file in layers[layer].items()}


def _common(own: list[Key], theirs: list[Key], what: str, first: str, second: str) -> list[Key]:
    """Return the keys that both sides have, and tell of the rest."""

    def listed(keys: list[Key]) -> str:
        return listing([k if isinstance(k, str) else "/".join(filter(None, k)) for k in keys], 4)

    both = set(own) & set(theirs)
    if not both:
        raise ValueError(
            f"{first} and {second} have no {what} in common: "
            f"one has {listed(own)}, and the other {listed(theirs)}"
        )
    for name, keys in (first, own), (second, theirs):
        if alone := [key for key in keys if key not in both]:
            warnings.warn(f"left out {listed(alone)}, which only {name} has", stacklevel=2)
    return [key for key in own if key in both]


def _names(paths: Sequence[Path]) -> list[str]:
    """Name each after its last part, or as many parts as tell different paths apart."""
    whole = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100 (keep links' names)
    parts = [(*path.parent.parts, path.name if path.is_dir() else path.stem) for path in whole]
    for depth in range(1, max(map(len, parts)) + 1):
        names = ["/".join(each[-depth:]) for each in parts]
        if len(set(names)) == len(set(whole)):
            break
    else:
        names = [path.as_posix() for path in whole]
    return [name.encode(errors="backslashreplace").decode() for name in names]

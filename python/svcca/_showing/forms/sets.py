"""Sets with each other, such as languages, at one layer or at each of several."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

from svcca._judging.explain import Explained, explain
from svcca._judging.square_matrix import Scores
from svcca._showing.findings import Atlas, Cell, Findings, Grid, Section, Table, cell_text
from svcca._showing.layout.heatmap import lay_heatmap
from svcca._showing.layout.maps import Map, lay_map
from svcca._showing.layout.order import by_cluster, stacks
from svcca._showing.layout.spreads import Spread, lay_spreads
from svcca._showing.neighbours import Neighbours
from svcca._showing.presentation import Presentation

_MAP = (
    "A Laplacian eigenmap of the scores: similar sets lie close together, and the axes have no "
    "unit. Point at a set to see its nearest neighbours, which two dimensions cannot always keep "
    "nearest. The map of one group is embedded afresh from that group's scores."
)
_EXPLAINED = (
    "R² is the share of the variance of the pair scores that is explained by whether the two sets "
    "are in the same group. Partial R² is that share of what remains after allowing for each set's "
    "own level and for the other groupings, except those that only subdivide or merge this one. "
    "The last two columns count the sets that have a fellow in their group."
)
_HEATMAP = (
    "Sets are ordered by average-linkage clustering, after allowing for each one's own level. "
    "Point at a cell for its score."
)
_SPREADS = (
    "Each layer's scores, with a bar over their middle half. The chance level is the mean score of "
    "the same sets if their samples were unrelated. Click a layer to choose it."
)


class _Layer(NamedTuple):
    ranks: list[int]
    means: dict[str, float]
    explained: dict[str, Explained]
    spread: Spread
    atlas: Atlas


class Sets:
    """Takes the layers one at a time, and keeps little of each. A lone layer has the name ""."""

    def __init__(self, presentation: Presentation, layers: Sequence[str]) -> None:
        self._presentation = presentation
        self._stacks = [list(stack) for stack in stacks(layers).values()]
        self._layers: dict[str, _Layer] = {}
        self.menu, self.first = "Layer", self._stacks[0][-1]

    def add(self, name: str, scores: Scores, ranks: list[int], n_samples: int) -> Findings:
        """Return one layer's findings."""
        self._title, self._raw_title = scores.title, (scores.raw or scores).title
        found, at = Findings(), f" at {name}" if name else ""
        names = {"score": "similarity", "chance": "chance", "adjusted": "adjusted"}
        for number, values in scores.numbers.items():
            found.files[f"{names[number]}.csv"] = Grid(["", *scores.labels], scores.labels, values)
        atlas = Atlas("", {"": _map(scores)}, Neighbours.of(scores, ranks))
        if isinstance(whole := atlas.maps[""], Map):
            found.files["embedding.csv"] = Grid(["label", "x", "y"], whole.labels, whole.points)
            found.files["map.png"] = whole
        elif len(ranks) > 2:
            warnings.warn(f"no map{f' of {name}' if name else ''}: {whole}", stacklevel=2)
        for subset, members in self._presentation.subsets.items():
            rows = [row for row, label in enumerate(scores.labels) if label in members]
            atlas.maps[subset] = _map(scores.take(rows))
        found.files["heatmap.png"] = heatmap = lay_heatmap(scores.take(by_cluster(scores)))
        explained = explain(scores, self._presentation.groups, self._presentation.columns)
        self._layers[name] = layer = _Layer(
            ranks, scores.means, explained, Spread.of(scores), atlas
        )

        summary = [
            f"{len(ranks):,} sets of {n_samples:,} samples{at}. "
            f"The mean {self._raw_title} is {layer.means['score']:.3f}."
        ]
        if "chance" in layer.means:
            summary.append(
                f"Unrelated data would score {layer.means['chance']:.3f}; "
                f"adjusted for that, the mean is {layer.means['adjusted']:.3f}."
            )
        shown = [f"The figures show the {scores.title}."] if scores.raw else []
        found.views[name] = [
            Section("summary", "", " ".join(summary + shown)),
            Section("map", f"Map{at}", _MAP, [atlas]),
            Section("explained", f"What explains the scores{at}", _EXPLAINED, [_table(explained)]),
            Section("heatmap", f"All scores{at}", _HEATMAP, [heatmap]),
        ]
        if not explained:
            del found.views[name][2]
        if any(name == stack[-1] for stack in self._stacks):
            found.printed += self._nearest(at, atlas.neighbours)
        if not name:
            found.printed += summary + [
                f"Same {column}: {figures.within:.3f} against {figures.between:.3f} "
                f"(partial R² {cell_text(figures.partial_r2)}); "
                f"{figures.neighbours:.0%} of nearest neighbours share it."
                for column, figures in explained.items()
                if figures.r2 is not None
            ]
        return found

    def overall(self) -> Findings:
        """Return the findings that span the layers."""
        found, layers, columns = Findings(), self._layers, self._presentation.columns
        if columns:
            rows = [(n, c, *figures) for n in layers for c, figures in layers[n].explained.items()]
            found.files["explained.csv"] = Table(["layer", "grouping", *Explained._fields], rows)
        if "" in layers:
            return found
        means = list(next(iter(layers.values())).means)
        table: list[list[Cell]] = [
            [name, len(ranks), f"{min(ranks)}-{max(ranks)}", *mean.values(), *shares]
            for name, (ranks, mean, explained, *_) in layers.items()
            for shares in [[figures.partial_r2 for figures in explained.values()]]
        ]
        numbers = Table(["layer", "sets", "ranks", *means, *columns], table)
        also = ", and each grouping's partial R²" if columns else ""
        caption = f"Mean {self._raw_title} at each layer{also}"
        found.printed += [caption, numbers]
        if len(layers) > 1:
            spreads = lay_spreads({name: layers[name].spread for name in layers}, self._title)
            found.files["layers.png"] = spreads
            ends = [end for stack in self._stacks if len(stack) > 1 for end in self._ends(stack)]
            found.closing += [Section("ends", "Bottom and top", "", ends)] * bool(ends)
            found.closing.append(Section("layers", "Scores at each layer", _SPREADS, [spreads]))
            found.closing.append(Section("numbers", "Every layer in numbers", caption, [numbers]))
        return found

    def _ends(self, stack: list[str]) -> list[Atlas]:
        bottom, top = (self._layers[n].atlas._replace(caption=n) for n in (stack[0], stack[-1]))
        mirrored = {
            name: own.like(other)
            for name, own in top.maps.items()
            if isinstance(own, Map) and isinstance(other := bottom.maps[name], Map)
        }
        return [bottom, top._replace(maps=top.maps | mirrored)]

    def _nearest(self, at: str, found: Neighbours) -> list[str | Table]:
        columns, numbers = self._presentation.groups.columns, found.numbers
        shown = numbers.get("adjusted", numbers["score"])
        chance = None if "adjusted" in numbers else numbers.get("chance")
        named, places = ["name"] * ("name" in columns), range(min(3, shown.shape[1]))
        rows: list[list[Cell]] = []
        for i, label in enumerate(found.labels):
            rows.append([label, *(columns[c].get(label, "") for c in named), found.ranks[i]])
            for j in places:
                level = "" if chance is None else f" ({chance[i, j]:.3f})"
                rows[-1] += [found.labels[found.nearest[i, j]], f"{shown[i, j]:.3f}{level}"]
        header = ["set", *named, "rank", *(text for j in places for text in (f"#{j + 1}", ""))]
        key = "" if chance is None else " (chance level)"
        return [f"Nearest neighbours{at}, by {self._title}{key}", Table(header, rows), ""]


def _map(scores: Scores) -> Map | str:
    try:
        return lay_map(scores, strict=True)
    except ValueError as error:
        return str(error)


def _table(explained: dict[str, Explained]) -> Table:
    header = ["grouping", "mean within groups", "mean between groups", "R²", "partial R²"]
    rows: list[list[Cell]] = [
        [column, *figures[:4], *(None if v is None else f"{v:.0%}" for v in figures[4:])]
        for column, figures in explained.items()
    ]
    return Table([*header, "neighbour in group", "if picked at random"], rows)

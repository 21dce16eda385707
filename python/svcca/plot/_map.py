"""Maps: the sets at their places in the embedding, with labels and groups."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from svcca._base.arrays import Floats
from svcca._base.words import listing
from svcca._judging.square_matrix import Scores, as_scores
from svcca._reading.groups import Groups, GroupsLike, as_groups
from svcca._scoring.matrix import SimilarityMatrix
from svcca._showing.embedding import embed_scores
from svcca._showing.layout import styles
from svcca._showing.layout.labels import MOST_LABELS, limits
from svcca._showing.layout.order import stacks
from svcca.plot import _legend
from svcca.plot._labels import PointLabels
from svcca.plot._text import Lettering


def similarity_map(
    similarity: SimilarityMatrix | ArrayLike,
    *,
    groups: GroupsLike = None,
    color: str | None = None,
    marker: str | None = None,
    text: str | bool = True,
    within: str | tuple[str, str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the sets at the places `svcca.embed` gives them.

    Parameters
    ----------
    similarity : SimilarityMatrix, DataFrame or array-like of shape (sets, sets)
        The scores, raw or adjusted.
    groups : path, DataFrame or mapping, optional
        Facts about the sets: a CSV or TSV file, a DataFrame indexed by label,
        ``{column: {label: value}}`` or just ``{label: value}``.
    color, marker : str, optional
        Columns of `groups` that decide each point's colour and shape. With neither, the first
        column that divides the sets gives the colour, and the next that cuts across it the shape.
    text : bool or str, default True
        Whether to label the points, or a column of `groups` to label them with.
    within : str or (str, str), optional
        Map one group alone, embedded afresh: ``"Turkic"`` or ``("family", "Turkic")``.
    ax : Axes, optional
        Where to draw; by default a new figure, sized for the number of sets.

    Returns
    -------
    Axes
    """
    scores = as_scores(similarity)
    table = as_groups(groups, scores.labels)
    scores, title = _narrow(scores, table, within)
    points = embed_scores(scores)
    if ax is None:
        (ax,) = _new_axes(len(points), 1)
    draw_maps([ax], [points], [title], scores.labels, table, color, marker, text)
    return ax


def layer_maps(
    layers: Mapping[str, SimilarityMatrix | ArrayLike],
    *,
    groups: GroupsLike = None,
    color: str | None = None,
    marker: str | None = None,
    text: str | bool = True,
    within: str | tuple[str, str] | None = None,
    ax: Sequence[Axes] | None = None,
) -> Sequence[Axes]:
    """Map the same sets at the bottom and at the top of the encoder, side by side.

    Parameters
    ----------
    layers : mapping from name to SimilarityMatrix, DataFrame or array-like
        The scores at each layer. Of names such as ``"encoder.08"``, the lowest and the highest of
        the first stack are drawn. To choose, pass just two layers.
    groups, color, marker, text, within
        As for `similarity_map`. Both maps share one legend.
    ax : pair of Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    pair of Axes
        The second map is mirrored where that makes it more like the first.
    """
    found = [list(stack) for stack in stacks(layers).values()]
    names = next((stack for stack in found if len(stack) > 1), [n for s in found for n in s])
    if len(names) < 2:
        raise ValueError(f"layer_maps needs at least two layers, not {len(names)}")
    if ax is not None and np.shape(np.asarray(ax, dtype=object)) != (2,):
        raise ValueError("layer_maps draws two maps, so `ax` must be a pair of Axes")
    names = [names[0], names[-1]]
    bottom, top = (as_scores(layers[name]) for name in names)
    if alone := sorted(set(bottom.labels) ^ set(top.labels)):
        warnings.warn(f"left out {listing(alone)}: not in both layers", stacklevel=2)
    bottom = bottom.take([i for i, label in enumerate(bottom.labels) if label not in alone])
    table = as_groups(groups, bottom.labels)
    bottom, title = _narrow(bottom, table, within)
    top = top.take([top.labels.index(label) for label in bottom.labels])
    maps = [embed_scores(bottom), embed_scores(top)]

    axes = _new_axes(len(bottom.labels), 2) if ax is None else ax
    titles = [f"{title}, {name}" if title else str(name) for name in names]
    draw_maps(axes, maps, titles, bottom.labels, table, color, marker, text)
    agreement = ((maps[0] - maps[0].mean(axis=0)) * maps[1]).sum(axis=0)
    axes[1].xaxis.set_inverted(bool(agreement[0] < 0))
    axes[1].yaxis.set_inverted(bool(agreement[1] < 0))
    return axes


def map_size(n_sets: int, panels: int = 1) -> tuple[float, float]:
    """Return a figure size in inches that leaves room for the labels and a legend."""
    width = float(np.clip(3.2 + 0.42 * min(n_sets, MOST_LABELS) ** 0.5, 4.4, 10))
    return panels * width + 1.3, 0.85 * width


def draw_maps(
    axes: Sequence[Axes],
    maps: Sequence[Floats],
    titles: Sequence[str],
    labels: Sequence[str],
    groups: Groups,
    color: str | None,
    marker: str | None,
    text: str | bool = True,
) -> None:
    """Draw maps of the same sets, with one legend after the last."""
    color, marker = groups.choose(labels, color, marker)
    looks, sections = styles.dress(groups, labels, color, marker)
    names = groups.names(labels, text if isinstance(text, str) else None) if text else []
    if len(names) > MOST_LABELS:
        warnings.warn(f"a map of more than {MOST_LABELS} sets is not labelled", stacklevel=3)
        names = []
    lettering = Lettering([*names, *titles, *_legend.texts(sections)])
    font, radius = (9, 3.8) if len(labels) <= 30 else (8, 3.3) if len(labels) <= 60 else (7, 2.9)

    for ax, points, title in zip(axes, maps, titles, strict=True):
        # Rare looks go on top, or a crowd would hide them.
        for look, _ in Counter(looks).most_common():
            style, size = _legend.marker(look.shape, radius)
            x, y = points[[other == look for other in looks]].T
            edge = _legend.EDGE
            ax.scatter(x, y, size**2, color=look.color, marker=style, ec=edge, lw=0.4, zorder=3)
        low, high = limits(points)
        ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
        ax.set(xticks=[], yticks=[])  # the coordinates have no unit
        ax.set_xlabel("eigenmap coordinate 1", size=8)
        ax.set_ylabel("eigenmap coordinate 2", size=8)
        ax.spines[:].set(color="0.6", linewidth=0.6)
        if title:
            ax.set_title(lettering(title), size=10, **lettering.style)
        if names:
            shown = [lettering(name) for name in names]
            PointLabels(ax, points, shown, 1.25 * radius, size=font, **lettering.style)
    if sections:
        _legend.add_legend(axes[-1], sections, lettering)
        _legend.make_room(axes[-1])


def _new_axes(n_sets: int, panels: int) -> list[Axes]:
    from matplotlib import pyplot

    figure = pyplot.figure(figsize=map_size(n_sets, panels), layout="constrained")
    return [figure.add_subplot(1, panels, panel + 1) for panel in range(panels)]


def _narrow(
    scores: Scores, groups: Groups, within: str | tuple[str, str] | None
) -> tuple[Scores, str]:
    """Return one group's scores, and its name."""
    if within is None:
        return scores, ""
    if not groups.columns:
        raise ValueError("`within` names a group, so it needs `groups`")
    if isinstance(within, tuple):
        columns, value = [within[0]], str(within[1])
    else:
        columns, value = [*groups.groupings(scores.labels), *groups.columns], str(within)
    for column in columns:
        values = groups.values(column, scores.labels)
        if value in values:
            return scores.take([row for row, found in enumerate(values) if found == value]), value
    known = sorted(filter(None, set(groups.values(columns[0], scores.labels))))
    raise ValueError(f"no set is in the group {value!r}; {columns[0]!r} has {listing(known, 20)}")

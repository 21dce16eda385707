"""The distribution of pair scores at each layer."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import Collection
from numpy.typing import ArrayLike

from svcca._base.arrays import Floats
from svcca._judging.square_matrix import Scores, as_scores, pairs
from svcca._scoring.matrix import SimilarityMatrix
from svcca._showing.layout.order import positions
from svcca._showing.layout.styles import COLORS
from svcca.plot._text import Lettering

# Fewer scores than this have no distribution to speak of, and are drawn one by one.
_FEWEST_FOR_A_VIOLIN = 20


def layer_scores(
    layers: Mapping[str, SimilarityMatrix | ArrayLike], *, ax: Axes | None = None
) -> Axes:
    """Draw the distribution of pair scores at each layer, the encoder beside the decoder.

    Each layer has a violin of its scores, or the scores themselves when they are few, with a bar
    over the middle half. One line joins the means, and a dashed one the mean chance levels where
    those are known.

    Parameters
    ----------
    layers : mapping from name to SimilarityMatrix, DataFrame or array-like
        The scores at each layer. Names such as ``"encoder.08"`` and ``"decoder.03"`` are sorted
        into stacks by their stem and number; other names stay in the order given.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    Axes
    """
    scores = {name: as_scores(matrix, chance=True) for name, matrix in layers.items()}
    if not scores:
        raise ValueError("layer_scores needs at least one layer")
    for name, layer in scores.items():
        if len(layer.labels) < 2 or not np.isfinite(pairs(layer.values)).all():
            raise ValueError(f"layer {name!r} needs at least two sets, with finite scores")
    if len(titles := {layer.title for layer in scores.values()} - {"score"}) > 1:
        raise ValueError(f"the layers hold different kinds of score: {', '.join(sorted(titles))}")
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=layers_size(len(scores)), layout="constrained")
    draw_layers(ax, scores)
    return ax


def layers_size(n_layers: int) -> tuple[float, float]:
    """Return a figure size in inches."""
    return float(np.clip(1.5 + 0.38 * n_layers, 4, 16)), 3.4


def draw_layers(ax: Axes, layers: Mapping[str, Scores]) -> None:
    """Do the work of `layer_scores`."""
    placed = positions(layers)
    lettering = Lettering(text for _, stack, short, _ in placed for text in (stack, short))
    stacks = list(dict.fromkeys(stack for _, stack, _, _ in placed))
    middles, lines = [], {}
    for number, stack in enumerate(stacks):
        xs, members = zip(*((x, layers[n]) for n, s, _, x in placed if s == stack), strict=True)
        middles.append((xs[0] + xs[-1]) / 2)
        for x, layer in zip(xs, members, strict=True):
            _draw_distribution(ax, x, _distinct_pairs(layer), COLORS[number % len(COLORS)])
        means = [pairs(layer.values).mean() for layer in members]
        (lines["mean"],) = ax.plot(xs, means, "o-", c="0.1", lw=1, ms=3.5, mfc="white", zorder=4)
        chance = [np.nan if m.chance is None else pairs(m.chance).mean() for m in members]
        if not np.isnan(chance).all():
            (lines["chance level"],) = ax.plot(xs, chance, ".--", c=COLORS[3], lw=1, ms=4)

    ticks = [lettering(short) for _, _, short, _ in placed]
    slanted: dict[str, Any] = {"rotation": 40, "ha": "right"} if max(map(len, ticks)) > 4 else {}
    ax.set_xticks([x for *_, x in placed], ticks, **slanted, **lettering.style)
    if len(stacks) > 1:
        above = ax.secondary_xaxis("top")
        above.set_xticks(middles, list(map(lettering, stacks)), size=9, **lettering.style)
        above.tick_params(length=0)
        above.spines[:].set_visible(False)
    name = "" if len(stacks) > 1 or stacks[0] == "layer" else lettering(stacks[0])
    ax.set_xlabel(f"{name} layer".strip(), size=9, **lettering.style)
    ax.set_ylabel(max((layer.title for layer in layers.values()), key=len), size=9)
    ax.set_xlim(-0.7, placed[-1][3] + 0.7)
    ax.tick_params(labelsize=8)
    ax.grid(axis="y", color="0.92", linewidth=0.6)
    ax.set_axisbelow(True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(
        lines.values(),
        lines.keys(),
        loc="lower right",
        bbox_to_anchor=(1, 1.09 if len(stacks) > 1 else 1),
        ncols=2,
        borderaxespad=0,
        frameon=False,
        fontsize=8,
    )


def _distinct_pairs(scores: Scores) -> Floats:
    if np.array_equal(scores.values, scores.values.T):
        return scores.values[np.triu_indices(len(scores.labels), 1)]
    return pairs(scores.values)


def _draw_distribution(ax: Axes, x: float, values: Floats, color: str) -> None:
    if len(values) < _FEWEST_FOR_A_VIOLIN or np.ptp(values) < 1e-9:
        spread = np.linspace(-0.2, 0.2, len(values) + 2)[1:-1]
        ax.scatter(x + spread, values, s=12, color=color, alpha=0.8, linewidths=0, zorder=3)
        return
    parts = ax.violinplot([values], [x], widths=0.85, showextrema=False)
    for body in cast("list[Collection]", parts["bodies"]):
        body.set(facecolor=color, edgecolor=color, linewidth=0.5, alpha=0.45)
    ax.vlines(x, *np.quantile(values, [0.25, 0.75]), color=color, linewidth=2.5, zorder=3)

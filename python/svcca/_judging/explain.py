"""How strongly a grouping of the sets, such as by family or by script, explains their scores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from svcca._base.arrays import Floats
from svcca._judging.square_matrix import Scores, pairs, without_levels
from svcca._reading.groups import Groups

# A sum of squares this far below its starting size is rounding error.
_NOTHING_LEFT = 1e-20


class Explained(NamedTuple):
    """One grouping's figures, over the sets that have a group; None where one is undefined.

    `within` and `between` are the mean scores of pairs in the same and in different groups. `r2`
    is the share of the scores' variance that this distinction explains. `partial_r2` is its share
    of what remains after fitting each set's own level and the other groupings, except those nested
    with this one. `neighbours` is the share of sets, among those with a fellow in their group,
    whose nearest neighbour is such a fellow, and `neighbours_chance` is that of a random pick.
    """

    within: float | None = None
    between: float | None = None
    r2: float | None = None
    partial_r2: float | None = None
    neighbours: float | None = None
    neighbours_chance: float | None = None


def explain(scores: Scores, groups: Groups, columns: Sequence[str]) -> dict[str, Explained]:
    """Return the figures of each column."""
    return {column: _explain(scores, groups, column, columns) for column in columns}


def _explain(scores: Scores, groups: Groups, column: str, columns: Sequence[str]) -> Explained:
    known = [i for i, value in enumerate(groups.values(column, scores.labels)) if value is not None]
    if len(known) < 3:
        return Explained()
    scores = scores.take(known)
    values, same = scores.symmetric, _same(groups.values(column, scores.labels))
    flat, together = pairs(values), pairs(same) > 0
    if together.all() or not together.any() or not np.isfinite(flat).all():
        return Explained()

    others = [
        pairs(without_levels(_same(groups.values(other, scores.labels))))
        for other in columns
        if not groups.nested(column, other, scores.labels)
    ]
    left = np.column_stack([pairs(without_levels(values)), pairs(without_levels(same))])
    if others:
        design = np.column_stack(others)
        design[np.abs(design) < 1e-12] = 0
        left -= design @ np.linalg.lstsq(design, left, rcond=1e-10)[0]

    fellows = same.sum(axis=1)
    nearest = np.where(np.eye(len(same), dtype=bool), -np.inf, scores.values).argmax(axis=1)
    return Explained(
        within=float(flat[together].mean()),
        between=float(flat[~together].mean()),
        r2=_squared_cosine(flat - flat.mean(), together - together.mean()),
        partial_r2=_squared_cosine(left[:, 0], left[:, 1]),
        neighbours=float(same[np.arange(len(same)), nearest][fellows > 0].mean()),
        neighbours_chance=float(fellows[fellows > 0].mean() / (len(same) - 1)),
    )


def _same(values: Sequence[str | None]) -> Floats:
    """Return 1 for each pair of distinct sets that share a value."""
    codes = np.unique([value or "" for value in values], return_inverse=True)[1]
    same: Floats = (codes[:, None] == codes) * np.array([float(bool(value)) for value in values])
    np.fill_diagonal(same, 0)
    return same


def _squared_cosine(a: Floats, b: Floats) -> float | None:
    if min(a @ a, b @ b) < _NOTHING_LEFT * len(a):
        return None
    return float((a @ b) ** 2 / (a @ a) / (b @ b))

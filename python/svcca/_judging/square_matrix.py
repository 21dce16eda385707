"""A labelled square matrix of scores, as maps and figures read it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

import svcca._core as _core
from svcca._base.arrays import Floats
from svcca._scoring.chance import adjust
from svcca._scoring.matrix import SimilarityMatrix

_NOISE = {"exact": _core.EXACT_TOLERANCE, "fast": _core.FAST_TOLERANCE}
_TITLES = {"cka_debiased": "debiased CKA", "procrustes": "Procrustes"}


@dataclass(frozen=True)
class Scores:
    """Scores of n sets against each other, and their chance level where it is known."""

    values: Floats
    labels: tuple[str, ...]
    chance: Floats | None = None
    title: str = "score"
    noise: float = _NOISE["exact"]
    raw: "Scores | None" = None  # what these were before they were adjusted for chance

    @property
    def numbers(self) -> dict[str, Floats]:
        """All that is known of each pair, by name."""
        raw = self.raw or self
        adjusted = self.values if self.raw else None
        found = {"score": raw.values, "chance": raw.chance, "adjusted": adjusted}
        return {name: values for name, values in found.items() if values is not None}

    @property
    def means(self) -> dict[str, float]:
        """The mean raw score and, where known, the mean chance level and adjusted score."""
        found = {name: pairs(values) for name, values in (self.raw or self).numbers.items()}
        if "chance" in found:
            found["adjusted"] = adjust(found["score"], found["chance"])
        return {name: float(values.mean()) for name, values in found.items()}

    @property
    def symmetric(self) -> Floats:
        """Each pair's two directions averaged; they differ only for measures such as PWCCA."""
        return self.values / 2 + self.values.T / 2

    def take(self, rows: Sequence[int]) -> Self:
        """Keep some of the sets."""
        block = np.ix_(rows, rows)
        return replace(
            self,
            values=self.values[block],
            labels=tuple(self.labels[row] for row in rows),
            chance=None if self.chance is None else self.chance[block],
            raw=self.raw and self.raw.take(rows),
        )


def as_scores(similarity: SimilarityMatrix | ArrayLike, *, chance: bool = False) -> Scores:
    """Read a `SimilarityMatrix`, a DataFrame or an array, with the chance level if asked."""
    values, labels = _square(similarity)
    if not isinstance(similarity, SimilarityMatrix):
        return Scores(values, labels)
    title = f"{_TITLES.get(similarity.measure, similarity.measure.upper())} score"
    level = None
    if similarity.is_adjusted:
        title, level = f"chance-adjusted {title}", np.zeros_like(values)
    elif chance and similarity.has_chance:
        level = similarity.chance
    return Scores(values, labels, level, title, _NOISE[similarity.precision])


def _square(similarity: SimilarityMatrix | ArrayLike) -> tuple[Floats, tuple[str, ...]]:
    """Return the values and labels of a matrix that compares some sets with themselves."""
    values = np.asarray(similarity, dtype=np.float64)
    if values.ndim != 2 or values.shape[0] != values.shape[1]:
        raise ValueError(
            f"the scores must be a square matrix of sets against themselves, not {values.shape}"
        )
    labels: Sequence[Hashable] = range(len(values))
    if isinstance(similarity, SimilarityMatrix):
        if similarity.other_labels is not None:
            raise ValueError(
                "this matrix compares sets with others; pass all of them as `sets` to get the "
                "square matrix of sets against themselves"
            )
        labels = similarity.labels
    elif hasattr(similarity, "axes"):  # a DataFrame
        rows, columns = (list(map(str, axis)) for axis in similarity.axes)
        labels = rows
        if rows != columns and sorted(rows) == sorted(columns):
            values = values[:, [columns.index(row) for row in rows]]
    return values, tuple(map(str, labels))


def pairs(values: Floats) -> Floats:
    """Return the entries off the diagonal, flat."""
    return values[~np.eye(len(values), dtype=bool)]


def without_levels(values: Floats) -> Floats:
    """Subtract the least-squares fit values[i, j] = level[i] + level[j], taken over i ≠ j.

    A set that a model represents poorly scores low with every other, its relatives included. What
    is left here is how much more alike two sets are than their levels would have them.
    """
    n = len(values)
    sums = pairs(values).reshape(n, n - 1).sum(axis=1)
    level: Floats = (sums - sums.sum() / (2 * n - 2)) / (n - 2)
    return values - level[:, None] - level

"""The average-linkage tree of some scores, and its Newick text."""

import re
from collections.abc import Hashable, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from svcca._base.arrays import Floats

_MOST_ORDERED = 500  # the best order of the leaves takes cubic time
# Without quotes, a reader takes an underscore for a space.
_PLAIN = re.compile(r"[^\s()\[\]{}'\":;,=\\_]+")


class Linkage(NamedTuple):
    """The n `leaves`, which are rows of the scores, with similar ones side by side.

    Nodes 0 to n − 1 are the leaves in that order. Node n + i joins the two nodes `children[i]`,
    between whose leaves the mean score is `scores[i]`; the last is the root.
    """

    leaves: list[int]
    children: NDArray[np.intp]
    scores: Floats

    @classmethod
    def of(cls, values: Floats, labels: Sequence[Hashable], *, ordered: bool = True) -> Self:
        """Average each pair's two scores, and leave out the sets that have none."""
        from scipy.cluster import hierarchy
        from scipy.spatial.distance import squareform

        rows = scored_rows(values)
        if (n := len(rows)) < 2:
            raise ValueError("a tree needs at least two sets that have a score with each other")
        kept = values if n == len(values) else values[np.ix_(rows, rows)]
        pairs = squareform(kept, checks=False) / 2 + squareform(kept.T, checks=False) / 2
        if len(unusable := np.flatnonzero(~np.isfinite(pairs))):
            a, b = (labels[rows[side[unusable[0]]]] for side in np.triu_indices(n, 1))
            raise ValueError(
                f"the score of {a!r} and {b!r} is {pairs[unusable[0]]}; a tree needs finite scores"
            )
        top, ordered = pairs.max(), ordered and 2 < n <= _MOST_ORDERED
        joins = hierarchy.linkage(top - pairs, "average", optimal_ordering=ordered)
        order = hierarchy.leaves_list(joins)
        renumbered = np.r_[np.argsort(order), n : 2 * n - 1]
        return cls(
            [rows[i] for i in order], renumbered[joins[:, :2].astype(int)], top - joins[:, 2]
        )

    def newick(self, labels: Sequence[Hashable]) -> str:
        """Write it so that the path between two leaves is 1 less the score at which they join."""
        texts = {i: _quoted(str(labels[row])) for i, row in enumerate(self.leaves)}
        heights = np.r_[np.zeros(len(texts)), np.maximum(1 - self.scores, 0) / 2]
        for node, pair in enumerate(self.children.tolist(), len(texts)):
            branches = (f"{texts.pop(i)}:{max(heights[node] - heights[i], 0):.12g}" for i in pair)
            texts[node] = f"({','.join(branches)})"
        return f"{texts.popitem()[1]};"

    def joined_at(self) -> Floats:
        """Return, for each two leaves in their order, the score at which they join."""
        n = len(self.leaves)
        found, spans = np.ones((n, n)), [slice(i, i + 1) for i in range(n)]
        for (a, b), score in zip(self.children.tolist(), self.scores, strict=True):
            found[spans[a], spans[b]] = found[spans[b], spans[a]] = score
            spans.append(slice(spans[a].start, spans[b].stop))
        return found


def scored_rows(values: Floats) -> list[int]:
    """Return the sets of a square matrix that have a score with some other."""
    scored = ~np.isnan(values)
    np.fill_diagonal(scored, len(scored) == 1)
    return np.flatnonzero(scored.any(axis=0) | scored.any(axis=1)).tolist()


def _quoted(label: str) -> str:
    return label if _PLAIN.fullmatch(label) else "'" + label.replace("'", "''") + "'"

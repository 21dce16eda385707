"""What the command line and the report say of one layer."""

import warnings
from dataclasses import dataclass

import numpy as np

from svcca._base.arrays import Floats
from svcca._judging.explain import Explained, explain
from svcca._judging.square_matrix import Scores, as_scores, pairs
from svcca._reading.groups import Groups
from svcca._scoring.matrix import SimilarityMatrix
from svcca._showing.embedding import embed_scores


@dataclass(frozen=True)
class Summary:
    """A layer's scores, raw and as shown (raw again, or adjusted), and what follows from them."""

    matrix: SimilarityMatrix
    raw: Scores
    shown: Scores
    points: Floats | None
    color: str | None
    marker: str | None
    explained: dict[str, Explained]

    @property
    def adjusted(self) -> bool:
        """Whether the scores shown are adjusted for chance."""
        return self.shown is not self.raw

    @property
    def means(self) -> dict[str, float]:
        """The mean score and, where they are known, the mean chance level and adjusted score."""
        tables = {"score": self.raw.values}
        if self.raw.chance is not None:
            tables |= {"chance": self.raw.chance, "adjusted": self.matrix.adjusted.values}
        return {name: float(pairs(values).mean()) for name, values in tables.items()}

    def neighbours(self, count: int) -> list[list[int]]:
        """Return the rows of each set's nearest neighbours, nearest first."""
        order = np.argsort(-self.shown.values, axis=1, kind="stable")
        return [row[row != i][:count].tolist() for i, row in enumerate(order)]


def summarise(
    matrix: SimilarityMatrix,
    groups: Groups,
    adjusted: bool = False,
    color: str | None = None,
    marker: str | None = None,
    name: str = "",
) -> Summary:
    """Embed the scores, if they have a map, and measure the groupings."""
    raw = as_scores(matrix, chance=True)
    shown = as_scores(matrix.adjusted) if adjusted else raw
    points = None
    if len(raw.labels) > 2:
        try:
            points = embed_scores(shown, strict=True)
        except ValueError as error:
            warnings.warn(f"no map{f' of {name}' if name else ''}: {error}", stacklevel=2)
    color, marker = groups.choose(raw.labels, color, marker)
    columns = dict.fromkeys([*groups.groupings(raw.labels), *filter(None, (color, marker))])
    return Summary(matrix, raw, shown, points, color, marker, explain(shown, groups, list(columns)))

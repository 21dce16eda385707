"""Each set's nearest neighbours."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from svcca._base.arrays import Floats
from svcca._judging.square_matrix import Scores

_MOST = 5


class Neighbours(NamedTuple):
    """Each set's rank, the columns of its neighbours from the nearest on, and their numbers."""

    labels: tuple[str, ...]
    ranks: list[int]
    nearest: NDArray[np.intp]
    numbers: dict[str, Floats]

    @classmethod
    def of(cls, scores: Scores, ranks: list[int]) -> Self:
        """Find them. A set is not its own neighbour."""
        distances = -scores.values
        np.fill_diagonal(distances, np.inf)
        nearest = np.argsort(distances, kind="stable")[:, : min(_MOST, len(distances) - 1)].copy()
        numbers = {name: np.take_along_axis(v, nearest, 1) for name, v in scores.numbers.items()}
        return cls(scores.labels, ranks, nearest, numbers)

"""Scores with each set's own level taken out."""

import numpy as np

from svcca._base.arrays import Floats


def without_means(values: Floats, *, square: bool) -> Floats:
    """Subtract each row's and each column's mean, and add that of all.

    A NaN enters no mean, and if the matrix is `square`, nor does a set's score with itself.
    """

    def totals(matrix: Floats) -> Floats:
        # A copy in row order, so that a symmetric matrix's rows and columns round alike.
        kept = matrix.copy(order="C")
        if square:
            np.fill_diagonal(kept, np.nan)
        known = ~np.isnan(kept)
        return np.array([kept.sum(axis=1, where=known), known.sum(axis=1)])

    rows, columns = totals(values), totals(values.T)
    with np.errstate(invalid="ignore"):
        found: Floats = np.add.outer(np.divide(*rows), np.divide(*columns))
        np.subtract(values, found, out=found)
        found += np.divide(*rows.sum(axis=1))
    return found

"""The order of layers, and of the sets in a heat map."""

import re
from collections.abc import Iterable

import numpy as np

from svcca._base.words import layer_order
from svcca._judging.square_matrix import Scores, without_levels


def stacks(names: Iterable[str]) -> dict[str, dict[str, str]]:
    """Sort layers into stacks, from the bottom up: stack -> layer's name -> its short name.

    "encoder.08" is layer "8" of the stack "encoder". Unless every name ends in a number, all are
    one stack with no name, in the order given.
    """
    names = list(names)
    found: dict[str, dict[str, str]] = {}
    for name in sorted(names, key=lambda name: layer_order(str(name))):
        numbered = re.fullmatch(r"(.*?)[._ -]?([0-9]+)", str(name))
        if numbered is None:
            return {"": {name: str(name) for name in names}}
        found.setdefault(numbered[1], {})[name] = str(int(numbered[2]))
    return found


def by_cluster(scores: Scores) -> list[int]:
    """Order the sets by average-linkage clustering, with similar ones side by side."""
    from scipy.cluster import hierarchy

    n = len(scores.labels)
    if n < 3:
        return list(range(n))
    values = np.nan_to_num(scores.symmetric, posinf=0, neginf=0)
    if n > 4:  # with fewer, the levels take up nearly every degree of freedom
        values = without_levels(values)
    upper = values[np.triu_indices(n, 1)]
    distances = upper.max() - upper
    # The best order of the leaves takes cubic time.
    tree = hierarchy.linkage(distances, "average", optimal_ordering=n <= 500)
    return [int(leaf) for leaf in hierarchy.leaves_list(tree)]

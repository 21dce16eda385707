"""Choosing among the forms in which a measure can be worked out.

The shapes alone decide anything that changes a bit of a score, so that the memory free at the time
cannot. Memory decides only whether a kernel's tiles are kept or made again.
"""

from collections.abc import Sequence

import numpy as np

import svcca._core as _core
from svcca._reading.sets import Set
from svcca._scoring.pair_loop.budget import Demand
from svcca._scoring.pair_loop.recipe import Indices, Recipe, changed

_MOST_GROWTH = 8  # of kept tiles over their sets
_MOST_MORE_ASKED = 2  # than the very least, by a refusal
_FAR_SMALLER = 0.25  # tiles that save less room than this are quicker to use as they are made


def cheapest_form(sets: Sequence[Set], pairs: Indices, recipe: Recipe) -> Recipe:
    """Return the form that takes the fewest multiplications for these pairs."""
    measure = _core.find_measure(recipe.measure)
    if not measure.has_tiles:
        return recipe
    kernels = changed(recipe, tiled=True, few_samples=True)
    if not measure.has_feature_form:
        return kernels
    samples, widths = zip(*(each.shape for each in sets), strict=True)
    if max(samples) <= max(widths):
        return kernels  # the products of the widest set's features would be larger than any kernel
    features = changed(recipe, tiled=True, few_samples=False)
    return min(kernels, features, key=lambda form: _work(sets, pairs, form))


def untiled_forms(sets: Sequence[Set], recipe: Recipe) -> list[Recipe]:
    """Return the forms that hold each set's matrix whole, the better first.

    Shuffles need these, and release 0.2.0 wrote its checkpoints in them.
    """
    samples, widths = zip(*(each.shape for each in sets), strict=True)
    choices = _core.find_measure(recipe.measure).forms(max(samples), widths)
    untiled = changed(recipe, tiled=False, keeps_tiles=False)
    return [changed(untiled, few_samples=few) for few in choices]


def fitted_to(room: float, workers: int, made: Demand, *, spread: bool = False) -> Demand:
    """Return the demand of keeping the kernels' tiles, or else `made`, that of making them anew.

    `spread` says that the pairs will be scored in many calls, as on a cluster.
    """
    if not made.recipe.shares_kernels:
        return made
    kept = Demand(made.sets, changed(made.recipe, keeps_tiles=True))
    is_modest = kept.operand_bytes <= _MOST_GROWTH * made.operand_bytes
    if kept.least() > room:
        if made.least() <= room:
            return made
        # The call will be refused, and should name a budget at which it is not needlessly slow.
        worth_asking = made.least() * (_MOST_MORE_ASKED if is_modest else 1)
        return kept if kept.least() <= worth_asking else made
    if kept.operand_bytes <= _FAR_SMALLER * made.operand_bytes:
        return kept
    if _core.find_measure(made.recipe.measure).passes_over_tiles and kept.at_once(workers) <= room:
        return kept
    # Each call would make its sets' kernels again, which costs more than moving modest ones does.
    in_many_calls = spread or made.at_once(workers) > room
    return kept if in_many_calls and is_modest else made


def _work(sets: Sequence[Set], pairs: Indices, recipe: Recipe) -> float:
    footprints = {shape: recipe.footprint(shape) for shape in {each.shape for each in sets}}
    of_sets = sum(footprints[each.shape].set_cost for each in sets)
    # Two sets of different widths cost the geometric mean of what two of each would.
    roots = np.sqrt([footprints[each.shape].pair_cost for each in sets])
    return of_sets + float(np.sum(roots[pairs[:, 0]] * roots[pairs[:, 1]]))

"""Choosing among the forms in which a measure can be worked out.

The shapes alone decide anything that changes a bit of a score, so that the memory free at the time
cannot. Memory decides only whether a kernel's tiles are kept or made again.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np

import svcca._core as _core
from svcca._reading.sets import Set
from svcca._scoring.pair_loop.budget import Demand
from svcca._scoring.pair_loop.recipe import Indices, Recipe


def cheapest_form(sets: Sequence[Set], pairs: Indices, recipe: Recipe) -> Recipe:
    """Return the form that takes the fewest multiplications for these pairs."""
    measure = _core.find_measure(recipe.measure)
    if not measure.has_tiles:
        return recipe
    kernels = dataclasses.replace(recipe, tiled=True, few_samples=True)
    if not measure.has_feature_form:
        return kernels
    # The products of a wide set's features would be larger than its kernel.
    if any(samples <= features for samples, features in (each.shape for each in sets)):
        return kernels
    features = dataclasses.replace(recipe, tiled=True, few_samples=False)
    return min(kernels, features, key=lambda form: _work(sets, pairs, form))


def untiled_forms(sets: Sequence[Set], recipe: Recipe) -> list[Recipe]:
    """Return the forms that hold each set's matrix whole, the better first.

    Shuffles need these, and release 0.2.0 wrote its checkpoints in them.
    """
    samples, widths = zip(*(each.shape for each in sets), strict=True)
    choices = _core.find_measure(recipe.measure).forms(max(samples), widths)
    untiled = dataclasses.replace(recipe, tiled=False, keeps_tiles=False)
    return [dataclasses.replace(untiled, few_samples=few) for few in choices]


def roomiest_form(recipe: Recipe) -> Recipe:
    """Return the recipe as it runs where memory is no concern."""
    if not (recipe.tiled and _core.find_measure(recipe.measure).can_keep_tiles):
        return recipe
    return dataclasses.replace(recipe, keeps_tiles=True)


def fitted_to(room: float, workers: int, sets: Sequence[Set], recipe: Recipe) -> Recipe:
    """Return the recipe that keeps its tiles if all of them fit, and else the one that does not."""
    roomiest = roomiest_form(recipe)
    if not roomiest.keeps_tiles:
        return recipe
    fits = Demand(sets, roomiest).at_once(workers) <= room
    return dataclasses.replace(recipe, keeps_tiles=fits)


def _work(sets: Sequence[Set], pairs: Indices, recipe: Recipe) -> float:
    footprints = {shape: recipe.footprint(shape) for shape in {each.shape for each in sets}}
    of_sets = sum(footprints[each.shape].set_cost for each in sets)
    # Two sets of different widths cost the geometric mean of what two of each would.
    roots = np.sqrt([footprints[each.shape].pair_cost for each in sets])
    return of_sets + float(np.sum(roots[pairs[:, 0]] * roots[pairs[:, 1]]))

"""Driving the core's pair loop: check, prepare each set once, score, and redo what was refused.

An operand depends only on its set and the recipe, and a score only on its two operands. So the
pairs can be cut into any tiles (`tiling`), run here (`local`) or on a cluster (`cluster`), and
kept for later (`checkpoint`), without changing a bit. A call that fits in memory is one tile.
`forms` settles the recipe, `budget` shares out the memory, and `rounds` takes the steps.
"""

import math
from collections.abc import Sequence
from functools import partial

import svcca._core as _core
from svcca._base.progress import Progress, reporter
from svcca._base.runtime import run
from svcca._reading.sets import Set
from svcca._scoring.pair_loop.budget import Budget, Demand, pair_bytes
from svcca._scoring.pair_loop.checkpoint import make_folder
from svcca._scoring.pair_loop.cluster import Cluster, survey
from svcca._scoring.pair_loop.forms import cheapest_form, fitted_to
from svcca._scoring.pair_loop.local import Local
from svcca._scoring.pair_loop.recipe import Indices, PairScores, Recipe
from svcca._scoring.pair_loop.rounds import Resources, Rounds

__all__ = ["PairScores", "Recipe", "Resources", "score_pairs"]


def score_pairs(
    sets: Sequence[Set], pairs: Indices, recipe: Recipe, resources: Resources, progress: Progress
) -> PairScores:
    """Score pairs, shape (pairs, 2), of indices into `sets`, in the recipe's cheapest form."""
    recipe = cheapest_form(sets, pairs, recipe)
    plain = Demand(sets, recipe)
    if resources.client is None:
        workers = resources.workers
        reserved = pair_bytes(len(pairs), recipe.scores_a_pair)
        demand = fitted_to(math.inf, workers, plain)
        budget = Budget.here(resources.memory, reserved + demand.at_once(workers))
        room = budget.bytes - reserved
        if room < math.inf:
            demand = fitted_to(room, workers, plain)
    else:
        workers = 1  # of one task
        reserved = 0
        budget, threads = survey(resources.client, resources.memory)
        room = budget.bytes
        demand = fitted_to(room, workers, plain, spread=True)
    budget.require(reserved + demand.least(), demand.describe())
    if resources.checkpoint:
        make_folder(resources.checkpoint)

    total = len(sets) + len(pairs)
    rounds = partial(Rounds, resources, budget, reserved, workers)
    with reporter(progress, total, recipe.measure) as report:
        if resources.client is None:
            return run(
                lambda job: rounds(partial(Local, room=room, job=job)).score(pairs, demand),
                cost=demand.cost * total,
                workers=resources.workers,
                report=report,
            )
        count = _core.Job(1)

        def advance(steps: int) -> None:
            count.advance(steps)
            report(count.done)

        start = partial(
            Cluster, room=room, client=resources.client, threads=threads, advance=advance
        )
        return rounds(start).score(pairs, demand)

"""Driving the core's pair loop: check, prepare each set once, score, and redo what was refused.

An operand depends only on its set and the recipe, and a score only on its two operands. So the
pairs can be cut into any tiles (`tiling`), run here (`local`) or on a cluster (`cluster`), and
kept for later (`checkpoint`), without changing a bit. A call that fits in memory is one tile.
"""

import contextlib
import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import svcca._core as _core
from svcca._base.progress import Progress, reporter
from svcca._base.runtime import run
from svcca._reading.sets import Set
from svcca._scoring.pair_loop.budget import BYTES_PER_PAIR, Budget, Demand, Pairing
from svcca._scoring.pair_loop.checkpoint import Checkpoint, Scored, make_folder
from svcca._scoring.pair_loop.cluster import Cluster, survey
from svcca._scoring.pair_loop.local import Local
from svcca._scoring.pair_loop.recipe import Indices, Recipe
from svcca._scoring.pair_loop.steps import Place
from svcca._scoring.pair_loop.tiling import cut, renumber

__all__ = ["Recipe", "Resources", "Scored", "score_pairs"]

_Open = Callable[[Sequence[Set], Recipe, Demand], Place]


@dataclass(frozen=True)
class Resources:
    """What a call may use."""

    workers: int
    memory: float | None = None
    checkpoint: Path | None = None
    client: Any = None


def score_pairs(
    sets: Sequence[Set],
    pairs: Indices,
    recipes: Sequence[Recipe],
    resources: Resources,
    progress: Progress,
) -> Scored:
    """Score pairs, shape (pairs, 2), of indices into `sets`, by the first recipe that fits."""
    demands = {recipe: Demand(sets, recipe) for recipe in recipes}
    if resources.client is None:
        reserved = len(pairs) * BYTES_PER_PAIR
        most = reserved + demands[recipes[0]].at_once(resources.workers)
        budget = Budget.here(resources.memory, most)
    else:
        reserved = 0
        budget, threads = survey(resources.client, resources.memory)
    room = budget.bytes - reserved
    recipe = min(recipes, key=lambda recipe: max(demands[recipe].least(), room))
    demand = demands[recipe]
    budget.require(reserved + demand.least(), demand.describe())
    if resources.checkpoint:
        make_folder(resources.checkpoint)

    def both_rounds(open_place: _Open) -> Scored:
        with contextlib.closing(open_place(sets, recipe, demand)) as place:
            digests = place.inspect(hashed=resources.checkpoint is not None)
            scored = _round(place, sets, digests, pairs, recipe, resources.checkpoint)
        refused = np.isnan(scored.scores[:, 0])
        if not refused.any():
            return scored

        involved, among = renumber(pairs[refused])
        again, digests = [sets[i] for i in involved], [digests[i] for i in involved]
        exact = dataclasses.replace(recipe, fast=False)
        more = Demand(again, exact, scored.ranks[involved].tolist())
        budget.require(reserved + more.least(), "redoing some pairs in float64")
        with contextlib.closing(open_place(again, exact, more)) as place:
            place.advance(-len(again))  # these sets have been counted once
            redone = _round(place, again, digests, among, exact, resources.checkpoint)
        scored.scores[refused] = redone.scores
        return scored

    total = len(sets) + len(pairs)
    with reporter(progress, total, recipe.measure) as report:
        if resources.client is None:
            return run(
                lambda job: both_rounds(partial(Local, room=room, job=job)),
                cost=max(each.cost for each in sets) * total,
                workers=resources.workers,
                report=report,
            )
        count = _core.Job(1)

        def advance(steps: int) -> None:
            count.advance(steps)
            report(count.done)

        return both_rounds(
            partial(Cluster, room=room, client=resources.client, threads=threads, advance=advance)
        )


def _round(
    place: Place,
    sets: Sequence[Set],
    digests: Sequence[bytes],
    pairs: Indices,
    recipe: Recipe,
    folder: Path | None,
) -> Scored:
    """Score the pairs by one recipe, leaving NaN where it is too coarse."""
    scored = Scored(np.empty((len(pairs), 2)), np.zeros(len(sets), np.int64), np.zeros(len(sets)))
    wanted, pending, checkpoint = list(range(len(sets))), None, None
    if folder:
        checkpoint = Checkpoint(folder, recipe, place.kernels())
        checkpoint.tidy()
        settled = checkpoint.recall(digests, pairs, scored)
        pending = np.flatnonzero(~settled)
        pairs = pairs[pending]
        wanted = np.union1d(pairs, np.flatnonzero(scored.ranks == 0)).tolist()
        known = np.count_nonzero(~np.isnan(scored.scores[settled, 0]))
        place.advance(int(known) + len(sets) - len(wanted))

    summaries = place.prepare(wanted, digests, checkpoint)
    sizes = np.zeros(len(sets), np.int64)
    for i, summary in summaries.items():
        sizes[i], scored.ranks[i], scored.effective_ranks[i] = summary
    if len(pairs):
        limits = place.limits(Pairing(sets, summaries, recipe), len(pairs))
        for tile, scores in place.score(cut(pairs, sizes, limits)):
            scored.scores[tile.places if pending is None else pending[tile.places]] = scores
            if checkpoint:
                checkpoint.save_tile(tile, scores, digests, scored)
    return scored

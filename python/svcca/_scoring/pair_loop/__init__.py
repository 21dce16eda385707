"""Driving the core's pair loop: check, prepare each set once, score, and redo what was refused.

An operand depends only on its set and the recipe, and a score only on its two operands. So the
pairs can be cut into any tiles (`tiling`), run here (`local`) or on a cluster (`cluster`), and
kept for later (`checkpoint`), without changing a bit. A call that fits in memory is one tile.
"""

import contextlib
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
from svcca._scoring.pair_loop.budget import MOST_PAIRS_A_TILE, Budget, Demand, Pairing, pair_bytes
from svcca._scoring.pair_loop.checkpoint import Checkpoint, make_folder
from svcca._scoring.pair_loop.cluster import Cluster, survey
from svcca._scoring.pair_loop.local import Local
from svcca._scoring.pair_loop.recipe import Indices, PairScores, Recipe
from svcca._scoring.pair_loop.steps import Runner
from svcca._scoring.pair_loop.tiling import Limits, cut, renumber

__all__ = ["PairScores", "Recipe", "Resources", "score_pairs"]

_Open = Callable[[Sequence[Set], Recipe, Demand], Runner]


@dataclass(frozen=True)
class Resources:
    """What a call may use."""

    workers: int
    memory: float | None = None
    checkpoint: Path | None = None
    client: Any = None
    keeps_operands: bool = True  # in the checkpoint, beside the scores


def score_pairs(
    sets: Sequence[Set],
    pairs: Indices,
    recipes: Sequence[Recipe],
    resources: Resources,
    progress: Progress,
) -> PairScores:
    """Score pairs, shape (pairs, 2), of indices into `sets`, by the first recipe that fits."""
    demands = {recipe: Demand(sets, recipe) for recipe in recipes}
    if resources.client is None:
        reserved = pair_bytes(len(pairs))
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

    def all_rounds(start: _Open) -> PairScores:
        with contextlib.closing(start(sets, recipe, demand)) as runner:
            digests = runner.inspect(hashed=resources.checkpoint is not None)
            scored = _round(runner, sets, digests, pairs, recipe, resources)
        valid = (scored.ranks > 0)[pairs].all(axis=1) if scored.faults else True
        finer = recipe
        while finer.fast and (refused := np.isnan(scored.scores[:, 0]) & valid).any():
            finer = finer.finer()
            involved, among = renumber(pairs[refused])
            again, theirs = [sets[i] for i in involved], [digests[i] for i in involved]
            more = Demand(again, finer, scored.ranks[involved].tolist())
            budget.require(reserved + more.least(), "redoing some pairs more precisely")
            with contextlib.closing(start(again, finer, more)) as runner:
                runner.advance(-len(again))  # these sets have been counted once
                redone = _round(runner, again, theirs, among, finer, resources)
            scored.scores[refused] = redone.scores
        return scored

    total = len(sets) + len(pairs)
    with reporter(progress, total, recipe.measure) as report:
        if resources.client is None:
            return run(
                lambda job: all_rounds(partial(Local, room=room, job=job)),
                cost=demand.cost * total,
                workers=resources.workers,
                report=report,
            )
        count = _core.Job(1)

        def advance(steps: int) -> None:
            count.advance(steps)
            report(count.done)

        return all_rounds(
            partial(Cluster, room=room, client=resources.client, threads=threads, advance=advance)
        )


def _round(
    runner: Runner,
    sets: Sequence[Set],
    digests: Sequence[bytes],
    pairs: Indices,
    recipe: Recipe,
    resources: Resources,
) -> PairScores:
    """Score the pairs by one recipe, leaving NaN where it is too coarse."""
    scores = np.full((len(pairs), 2), np.nan)
    scored = PairScores(scores, np.zeros(len(sets), np.int64), np.zeros(len(sets)))
    pending, wanted, checkpoint = np.ones(len(pairs), bool), np.ones(len(sets), bool), None
    if resources.checkpoint:
        checkpoint = Checkpoint(resources.checkpoint, recipe, runner.kernels())
        checkpoint.tidy()
        digests = [recipe.key(each, digest) for each, digest in zip(sets, digests, strict=True)]
        pending = ~checkpoint.recall(digests, pairs, scored)
        wanted = scored.ranks == 0
        wanted[pairs[pending]] = True
        runner.advance(int(np.count_nonzero(~np.isnan(scores[:, 0])) + np.count_nonzero(~wanted)))

    store = checkpoint if resources.keeps_operands else None
    summaries = runner.prepare(np.flatnonzero(wanted).tolist(), digests, store)
    sizes = np.zeros(len(sets), np.int64)
    for i, summary in sorted(summaries.items()):
        sizes[i], scored.ranks[i], scored.effective_ranks[i], fault = summary
        if fault:
            scored.faults[i] = fault
    if scored.faults:
        void = (scored.ranks == 0)[pairs].any(axis=1)
        pending &= ~void
        runner.advance(int(np.count_nonzero(void)))

    if count := int(np.count_nonzero(pending)):
        places = None if count == len(pairs) else np.flatnonzero(pending)
        room, most = runner.limits(Pairing(sets, summaries, recipe), count)
        limits = Limits(room, min(most, MOST_PAIRS_A_TILE))
        for tile, found in runner.score(
            cut(pairs if places is None else pairs[places], sizes, limits)
        ):
            scores[tile.places if places is None else places[tile.places]] = found
            if checkpoint:
                checkpoint.save_tile(tile, found, digests, scored)
    return scored

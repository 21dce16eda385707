"""The rounds of one call: every pair by its recipe, and then the refused ones by finer recipes."""

import contextlib
import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from svcca._reading.sets import Set
from svcca._scoring.pair_loop.budget import MOST_PAIRS_A_TILE, Budget, Demand, Pairing
from svcca._scoring.pair_loop.checkpoint import Checkpoint
from svcca._scoring.pair_loop.forms import fitted_to, untiled_forms
from svcca._scoring.pair_loop.recipe import Indices, PairScores, Recipe, Summary
from svcca._scoring.pair_loop.steps import Runner
from svcca._scoring.pair_loop.tiling import cut, renumber


@dataclass(frozen=True)
class Resources:
    """What a call may use."""

    workers: int
    memory: float | None = None
    checkpoint: Path | None = None
    client: Any = None
    keeps_operands: bool = True  # in the checkpoint, beside the scores


@dataclass(frozen=True)
class Rounds:
    """What all the rounds share."""

    resources: Resources
    budget: Budget
    reserved: float  # of the budget, for the pairs themselves
    workers: int
    start: Callable[[Sequence[Set], Recipe, Demand], Runner]
    counts_pairs: bool = True  # False for pairs that are no part of the progress bar's total

    def score(self, pairs: Indices, demand: Demand) -> PairScores:
        """Score pairs of the demand's sets to the precision of its recipe."""
        sets, recipe = demand.sets, demand.recipe
        with contextlib.closing(self.start(sets, recipe, demand)) as runner:
            digests = runner.inspect(hashed=self.resources.checkpoint is not None)
            released = self._released_form(runner, sets, digests, recipe)
            if released is None:
                scored = self._round(runner, sets, digests, pairs, recipe)
        if released is not None:
            recipe = released.recipe
            with contextlib.closing(self.start(sets, recipe, released)) as runner:
                scored = self._round(runner, sets, digests, pairs, recipe)
        if recipe.part_sizes:
            return scored  # the caller has a better way to score a subset that was refused

        self._redo_refused(sets, digests, pairs, recipe, scored)
        # Some measures learn a set's effective rank from its scores, so it needs at least one.
        if len(unscored := np.flatnonzero(np.isnan(scored.effective_ranks))):
            alone = np.column_stack([unscored, unscored])
            scores = np.full((len(alone), 2), np.nan)
            own = PairScores(
                scores, scored.ranks, scored.effective_ranks, scored.faults, scored.quantised
            )
            silent = dataclasses.replace(self, counts_pairs=False)
            silent._redo(sets, digests, alone, recipe, own)
            silent._redo_refused(sets, digests, alone, recipe, own)
        return scored

    def _released_form(
        self, runner: Runner, sets: Sequence[Set], digests: Sequence[bytes], recipe: Recipe
    ) -> Demand | None:
        """Find the form, if any, in which release 0.2.0 left work on these sets."""
        if not self.resources.checkpoint or not recipe.tiled or recipe.part_sizes:
            return None
        for form in untiled_forms(sets, recipe):
            checkpoint = Checkpoint(self.resources.checkpoint, form, runner.kernels())
            if checkpoint.knows_any(_keys(sets, digests, form)):
                demand = Demand(sets, form)
                if self.reserved + demand.least() <= self.budget.bytes:
                    return demand
        return None

    def _redo_refused(
        self,
        sets: Sequence[Set],
        digests: Sequence[bytes],
        pairs: Indices,
        recipe: Recipe,
        scored: PairScores,
    ) -> None:
        while recipe.fast and (refused := _is_refused(pairs, scored)).any():
            recipe = recipe.finer()
            # Without integers to leave out, this round would only repeat the last. A checkpoint
            # must take it all the same, since a later run could not tell that it was left out.
            if recipe.fast and not self.resources.checkpoint:
                had_integers = np.isin(pairs[refused], scored.quantised).any()
                recipe = recipe if had_integers else recipe.finer()
            self._redo(sets, digests, pairs, recipe, scored)

    def _redo(
        self,
        sets: Sequence[Set],
        digests: Sequence[bytes],
        pairs: Indices,
        recipe: Recipe,
        scored: PairScores,
    ) -> None:
        """Fill in the scores that are missing, as far as one more round can."""
        refused = _is_refused(pairs, scored)
        involved, among = renumber(pairs[refused])
        again = [sets[i] for i in involved]
        recipe = dataclasses.replace(recipe, keeps_tiles=False)
        plain = Demand(again, recipe, scored.ranks[involved].tolist())
        on_cluster = self.resources.client is not None
        room = self.budget.bytes - self.reserved
        demand = fitted_to(room, self.workers, plain, spread=on_cluster)
        recipe = demand.recipe
        self.budget.require(self.reserved + demand.least(), "redoing some pairs more precisely")
        with contextlib.closing(self.start(again, recipe, demand)) as runner:
            # The round counts each set and each scored pair, so what must not count is taken back.
            runner.advance(-len(again))
            if not self.counts_pairs:
                runner.advance(-len(among))
            redone = self._round(runner, again, [digests[i] for i in involved], among, recipe)
            if not self.counts_pairs:
                runner.advance(int(np.count_nonzero(_is_refused(among, redone))))

        scored.scores[refused] = redone.scores
        unknown = np.isnan(scored.effective_ranks[involved])
        scored.effective_ranks[involved[unknown]] = redone.effective_ranks[unknown]
        for place, fault in redone.faults.items():
            i = int(involved[place])
            scored.faults[i] = fault
            scored.ranks[i] = scored.effective_ranks[i] = 0
            scored.scores[(pairs == i).any(axis=1)] = np.nan

    def _round(
        self,
        runner: Runner,
        sets: Sequence[Set],
        digests: Sequence[bytes],
        pairs: Indices,
        recipe: Recipe,
    ) -> PairScores:
        """Score the pairs by one recipe, leaving NaN where it is too coarse."""
        scores = np.full((len(pairs), recipe.scores_a_pair), np.nan)
        scored = PairScores(scores, np.zeros(len(sets), np.int64), np.zeros(len(sets)))
        pending = np.ones(len(pairs), bool)
        wanted = np.ones(len(sets), bool)
        checkpoint = None
        if self.resources.checkpoint:
            checkpoint = Checkpoint(self.resources.checkpoint, recipe, runner.kernels())
            checkpoint.tidy()
            digests = _keys(sets, digests, recipe)
            pending = ~checkpoint.recall(digests, pairs, scored)
            wanted = scored.ranks == 0
            wanted[pairs[pending]] = True
            finished = ~pending if recipe.part_sizes else ~np.isnan(scores[:, 0])
            runner.advance(int(np.count_nonzero(finished) + np.count_nonzero(~wanted)))

        store = checkpoint if self.resources.keeps_operands else None
        summaries = runner.prepare(np.flatnonzero(wanted).tolist(), digests, store)
        sizes = _take_in(summaries, scored)
        if scored.faults:
            void = (scored.ranks == 0)[pairs].any(axis=1)
            pending &= ~void
            runner.advance(int(np.count_nonzero(void)))

        count = int(np.count_nonzero(pending))
        if count == 0:
            return scored
        places = None if count == len(pairs) else np.flatnonzero(pending)
        limits = runner.limits(Pairing(sets, summaries, recipe), count)
        limits = limits._replace(pairs=min(limits.pairs, MOST_PAIRS_A_TILE))
        tiles = cut(pairs if places is None else pairs[places], sizes, limits)
        for tile, found in runner.score(tiles, digests, checkpoint):
            scores[tile.places if places is None else places[tile.places]] = found.scores
            scored.effective_ranks[tile.members] = found.effective_ranks
            if checkpoint:
                checkpoint.save_tile(tile, found.scores, digests, scored)
        return scored


def _keys(sets: Sequence[Set], digests: Sequence[bytes], recipe: Recipe) -> list[bytes]:
    return [recipe.key(each, digest) for each, digest in zip(sets, digests, strict=True)]


def _is_refused(pairs: Indices, scored: PairScores) -> NDArray[np.bool_]:
    """Tell which pairs have no score, though both of their sets are sound."""
    missing = np.isnan(scored.scores[:, 0])
    if scored.faults:
        missing &= (scored.ranks > 0)[pairs].all(axis=1)
    return missing


def _take_in(summaries: dict[int, Summary], scored: PairScores) -> Indices:
    """Record what is known of the prepared sets, and return each one's size in bytes."""
    sizes = np.zeros(len(scored.ranks), np.int64)
    for i, summary in sorted(summaries.items()):
        sizes[i] = summary.size
        scored.ranks[i] = summary.rank
        scored.effective_ranks[i] = summary.effective_rank
        if summary.is_quantised:
            scored.quantised.append(i)
        if summary.fault:
            scored.faults[i] = summary.fault
    return sizes

"""Splitting the samples in two at random, again and again, and scoring each half.

Most measures score each half afresh. Linear CKA is a sum over pairs of samples, so it need not.
The samples are dealt into 32 parts, the core keeps a sum for every two parts, and any half that is
made of whole parts then costs nothing more. The halves follow the rows of a Hadamard matrix. Those
are orthogonal, so the splits are as unrelated to each other as if each had been drawn anew.
"""

import dataclasses
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

import svcca._core as _core
from svcca._base.arrays import Floats
from svcca._base.progress import Progress
from svcca._scoring.comparison import Comparison
from svcca._scoring.pair_loop import PairScores
from svcca._scoring.pair_loop.inputs import Subset
from svcca._scoring.pair_loop.recipe import Indices
from svcca._scoring.pair_loop.tiling import renumber

_FULLEST = 0.95  # two ranks, as a share of a half's samples
_PARTS = 32
_FEWEST_GROUPS_IN_PARTS = 2 * _PARTS

# Part p is in the second half of split h if p and h share an odd number of bits. Every h here cuts
# each run of four parts in two, so the halves are equal if the parts are equal within those runs.
_SPLITS = [h for h in range(_PARTS) if h % 4]


class Deal(NamedTuple):
    """One set's rows, dealt into parts, and each split's two halves as bits for those parts."""

    rows: Indices  # in the order of the parts
    sizes: tuple[int, ...]
    halves: tuple[int, ...]

    @classmethod
    def of(cls, groups: Indices, n_splits: int, seed: list[int]) -> "Deal":
        """Deal whole groups at random, four at a time to the four parts of a run.

        Each group that is left over is a part of its own, and takes a side anew in each split. An
        odd one sits that split out, so there must be several, or it would be the same in all.
        """
        rng = np.random.default_rng(seed)
        count = int(groups.max()) + 1
        spare = 5 if count % 4 == 1 else count % 4
        dealt = count - spare
        turns = rng.permutation(count)
        parts = np.where(turns < dealt, turns % _PARTS, _PARTS + turns - dealt)[groups]

        halves = []
        for split in _SPLITS[:n_splits]:
            spare_parts = (_PARTS + rng.permutation(spare)).tolist()
            for side in (0, 1):
                own = [part for part in range(_PARTS) if (part & split).bit_count() % 2 == side]
                own += spare_parts[side::2][: spare // 2]
                halves.append(sum(1 << part for part in own))
        sizes = tuple(np.bincount(parts).tolist())
        return cls(np.argsort(parts, kind="stable"), sizes, tuple(halves))

    def rows_in(self, half: int) -> Indices:
        """Return the rows of the parts whose bits are set."""
        chosen = [bool(half >> part & 1) for part in range(len(self.sizes))]
        return np.sort(self.rows[np.repeat(chosen, self.sizes)])


def score_halves(
    whole: Comparison,
    groups: list[Indices],
    n_splits: int,
    seed: int,
    done: Callable[[float], None],
) -> Iterator[tuple[Floats, Floats]]:
    """Yield the scores of both halves of each split, shaped as the whole's.

    `groups` has each set's, and may repeat one array. `done` is told how many halves are finished.
    A score is NaN where a half cannot stand for the whole.
    """
    recipe = whole.options.recipe
    # Each half is standardized on its own, so its kernel is then no part of the whole's.
    in_one_pass = _core.find_measure(recipe.measure).scores_subsets and not recipe.standardize
    if in_one_pass and all(numbers.max() + 1 >= _FEWEST_GROUPS_IN_PARTS for numbers in groups):
        return _halves_in_one_pass(whole, groups, n_splits, seed, done)
    return _halves_afresh(whole, groups, n_splits, seed, done)


def _halves_afresh(
    whole: Comparison,
    groups: list[Indices],
    n_splits: int,
    seed: int,
    done: Callable[[float], None],
) -> Iterator[tuple[Floats, Floats]]:
    for split in range(n_splits):
        one, other = (
            whole.arrange(_score_rows(whole, rows, _counting(done, 2 * split + side, 1)))
            for side, rows in enumerate(_split(groups, [seed, split]))
        )
        yield one, other


def _split(groups: list[Indices], seed: list[int]) -> list[list[Indices]]:
    """Return the rows of each set in one half, and in the other. An odd group is in neither."""
    halves = {}
    for key, numbers in {id(each): each for each in groups}.items():
        count = numbers.max() + 1
        side = np.random.default_rng(seed).permutation(count)[numbers] // (count // 2)
        halves[key] = np.flatnonzero(side == 0), np.flatnonzero(side == 1)
    return [[halves[id(each)][side] for each in groups] for side in (0, 1)]


def _halves_in_one_pass(
    whole: Comparison,
    groups: list[Indices],
    n_splits: int,
    seed: int,
    done: Callable[[float], None],
) -> Iterator[tuple[Floats, Floats]]:
    alike = _pairs_by_groups(whole, groups)
    for first in range(0, n_splits, len(_SPLITS)):
        splits = min(len(_SPLITS), n_splits - first)
        scores = np.empty((len(whole.pairs), 2 * splits))
        for number, (numbers, places) in enumerate(alike):
            share = 2 * splits / len(alike)
            progress = _counting(done, 2 * first + number * share, share)
            deal = Deal.of(numbers, splits, [seed, first])
            scores[places] = _score_deal(_only(whole, places), deal, progress)
        done(2 * (first + splits))
        for place in range(0, 2 * splits, 2):
            yield _arrange(whole, scores[:, place]), _arrange(whole, scores[:, place + 1])


def _pairs_by_groups(whole: Comparison, groups: list[Indices]) -> list[tuple[Indices, Indices]]:
    """Return each different array of groups, with the places of the pairs that have it."""
    if not whole.paired:
        return [(groups[0], np.arange(len(whole.pairs)))] if len(whole.pairs) else []
    alike: dict[bytes, tuple[Indices, list[int]]] = {}
    for place, first_set in enumerate(whole.pairs[:, 0]):
        numbers = groups[first_set]
        alike.setdefault(numbers.tobytes(), (numbers, []))[1].append(place)
    return [(numbers, np.array(places)) for numbers, places in alike.values()]


def _score_deal(some: Comparison, deal: Deal, progress: Progress) -> Floats:
    """Return the scores, shape (pairs, halves), of sets that all have the rows of one deal."""
    recipe = dataclasses.replace(some.options.recipe, part_sizes=deal.sizes, subsets=deal.halves)
    dealt = dataclasses.replace(some, options=dataclasses.replace(some.options, recipe=recipe))
    found = _score_rows(dealt, [deal.rows] * len(some.sets), progress)

    # The core refuses a half that is very unlike the whole, as one without a huge row is.
    sound = (found.ranks > 0)[some.pairs].all(axis=1)
    for half, scores in zip(deal.halves, found.scores.T, strict=True):
        if len(refused := np.flatnonzero(np.isnan(scores) & sound)):
            again = _only(some, refused)
            rows = [deal.rows_in(half)] * len(again.sets)
            scores[refused] = _score_rows(again, rows, False).scores[:, 0]
    return found.scores


def _score_rows(whole: Comparison, rows: list[Indices], progress: Progress) -> PairScores:
    """Score some rows of each set, with NaN where those are too few."""
    options = dataclasses.replace(
        whole.options,
        recipe=dataclasses.replace(whole.options.recipe, lenient=True),
        resources=dataclasses.replace(whole.options.resources, keeps_operands=False),
    )
    sets = [Subset.of_rows(each, own) for each, own in zip(whole.sets, rows, strict=True)]
    found = dataclasses.replace(whole, sets=sets, options=options).score(progress)
    if _core.find_measure(options.recipe.measure).whitens:
        fullness = found.ranks / [len(own) for own in rows]
        found.scores[fullness[whole.pairs].sum(axis=1) >= _FULLEST] = np.nan
    return found


def _only(whole: Comparison, places: Indices) -> Comparison:
    """Return the comparison of some of the pairs. It can be scored, but not arranged."""
    members, pairs = renumber(whole.pairs[places])
    return dataclasses.replace(whole, sets=[whole.sets[i] for i in members], pairs=pairs)


def _arrange(whole: Comparison, scores: Floats) -> Floats:
    """Return symmetric scores, one for each pair, in the shape of the result."""
    count = len(whole.sets)
    both_ways = np.column_stack([scores, scores])
    return whole.arrange(PairScores(both_ways, np.ones(count, np.int64), np.zeros(count)))


def _counting(done: Callable[[float], None], before: float, halves: float) -> Progress:
    """Return the `progress` of a call that finishes some halves."""
    return lambda steps, total: done(before + halves * steps / total)

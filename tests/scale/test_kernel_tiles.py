"""Kernels that are made a tile at a time: under a budget, from disk, and resumed."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import oracle
from definitions import DEFINITIONS
from svcca import _core, paired_similarity, similarity_matrix, uncertainty
from svcca._base.sizes import parse_size
from svcca._scoring.pair_loop import checkpoint

DISTANCES = ["cka_rbf", "distance_correlation"]
MEASURES = ["cka", "cka_debiased", *DISTANCES]


def least_memory(sets, **options):
    with pytest.raises(MemoryError) as refusal:
        similarity_matrix(sets, memory="1kB", **options)
    return parse_size(re.search("needs (.*) of memory", str(refusal.value))[1])


@pytest.fixture(scope="module")
def wide():
    """Sets for which linear CKA is in the kernel form, with six tiles."""
    sets = oracle.related_sets(0, 700, [300] * 6)
    return [np.float32(x + 2 * x[:, :1]) for x in sets]


@pytest.fixture
def operand_bytes(monkeypatch):
    seen, score = [], _core.score_pairs
    monkeypatch.setattr(
        _core, "score_pairs", lambda ops, *rest: seen.extend(map(len, ops)) or score(ops, *rest)
    )
    return seen


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("precision", ["fast", "exact"])
def test_the_least_budget_and_files_change_no_bit(wide, save, work, measure, precision):
    options = {"measure": measure, "precision": precision}
    sets = [*wide, *map(np.tanh, wide), *map(np.abs, wide)]
    roomy = similarity_matrix(sets, **options)
    paths = save(dict(enumerate(sets)))
    work.take()
    tight = similarity_matrix(paths, memory=least_memory(paths, **options), **options)
    assert len(work.tiles) > 1
    assert_array_equal(tight.values, roomy.values)
    assert_array_equal(tight.chance, roomy.chance)


def clustered(x):
    """Two far clusters, whose near samples float32 cannot tell apart."""
    return x + 1e3 * (np.arange(len(x)) % 5 == 0)[:, None]


CHANGES = {
    "plain": lambda x: x,
    "clustered": clustered,
    "tied distances": np.sign,
    "repeated": lambda x: x[np.arange(len(x)) // 2],
}


@pytest.mark.parametrize("measure", DISTANCES)
@pytest.mark.parametrize(("precision", "bound"), [("fast", 1e-5), ("exact", 1e-10)])
@pytest.mark.parametrize("name", CHANGES)
def test_distance_kernels_need_not_be_held(measure, precision, bound, name, operand_bytes):
    sets = [np.float32(CHANGES[name](x - x.mean(0))) for x in oracle.related_sets(1, 1201, [9, 6])]
    options = {"measure": measure, "precision": precision}
    streamed = similarity_matrix(sets, memory=least_memory(sets, **options), **options)
    assert max(operand_bytes) < 1201**2 / 8
    kept = similarity_matrix(sets, **options)
    assert max(operand_bytes) > 2 * 1201**2
    assert_array_equal(streamed.values, kept.values)
    assert streamed[0, 1] == pytest.approx(DEFINITIONS[measure](*sets), abs=bound)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_median_between_two_far_distances_is_their_mean(dtype):
    # Of two clusters of these sizes, exactly half of the pairs lie within one.
    x, y = oracle.related_sets(2, 1089, [3, 3], dtype)
    x[:561] += 30
    expected = DEFINITIONS["cka_rbf"](x, y)
    found = similarity_matrix([x, y], measure="cka_rbf")[0, 1]
    assert found == pytest.approx(expected, abs=1e-5 if dtype == np.float32 else 1e-10)


@pytest.mark.parametrize("measure", MEASURES)
def test_fifty_thousand_samples_need_well_under_a_gigabyte(measure):
    x = np.broadcast_to(np.float32(0), (50_000, 256))
    assert least_memory([x, x], measure=measure) < 250e6


@pytest.mark.parametrize("measure", MEASURES)
def test_a_very_wide_set_is_never_copied_whole(measure):
    x = np.broadcast_to(np.float32(0), (2000, 800_000))
    assert least_memory([x, x], measure=measure) < x.size * 4 / 20


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize(("precision", "bound"), [("fast", 1e-5), ("exact", 1e-10)])
@pytest.mark.parametrize("name", CHANGES)
def test_slabs_of_features_add_up_to_the_kernel(measure, precision, bound, name, operand_bytes):
    rng = np.random.default_rng(0)
    narrow = [x - x.mean(axis=0) for x in oracle.related_sets(1, 301, [20, 20])]
    sets = [np.float32(CHANGES[name](narrow[0] @ rng.normal(size=(20, 6500)))), narrow[1]]
    sets[0][:, 2048:4096] = 7  # a slab in which nothing varies
    found = similarity_matrix(sets, measure=measure, precision=precision)[0, 1]
    assert found == pytest.approx(DEFINITIONS[measure](*map(oracle.centred, sets)), abs=bound)
    assert max(operand_bytes) < sets[0].nbytes / 10


@pytest.mark.parametrize("measure", ["cka", "cka_debiased"])
def test_a_tight_budget_keeps_modest_kernels_and_makes_each_once(
    wide, measure, work, operand_bytes
):
    sets = wide * 4
    roomy = similarity_matrix(sets, measure=measure)
    as_sets = max(operand_bytes)
    operand_bytes.clear()
    work.take()
    tight = similarity_matrix(sets, measure=measure, memory=least_memory(sets, measure=measure))
    assert min(operand_bytes) > as_sets
    assert work.take() == (24, 276)
    assert_array_equal(tight.values, roomy.values)


def test_finished_passes_of_paired_sets_are_kept_until_all_are_done(tmp_path, monkeypatch):
    a, b = zip(*(oracle.related_sets(n, n, [90, 90]) for n in (50, 60, 70)), strict=True)
    expected = paired_similarity(a, b, measure="cka")
    loaded, load = [], checkpoint.TileProgress.load

    def stop_at_the_third(self, samples):
        loaded.append(load(self, samples))
        if len(loaded) == 3:
            raise InterruptedError
        return loaded[-1]

    monkeypatch.setattr(checkpoint.TileProgress, "load", stop_at_the_third)
    with pytest.raises(InterruptedError):
        paired_similarity(a, b, measure="cka", checkpoint=tmp_path)
    resumed = paired_similarity(a, b, measure="cka", checkpoint=tmp_path)
    assert [len(sums) > 0 for sums in loaded[3:]] == [True, True, False]
    assert_array_equal(resumed.values, expected.values)


@pytest.mark.parametrize("measure", MEASURES)
def test_a_pass_goes_on_from_its_saved_sums(wide, measure, tmp_path, monkeypatch):
    expected = similarity_matrix(wide, measure=measure)
    saved, save = [], checkpoint.TileProgress.save

    def save_twice(self, samples, sums):
        if len(saved) == 2:
            raise InterruptedError
        saved.append(sums[0])
        save(self, samples, sums)

    monkeypatch.setattr(checkpoint, "_SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(checkpoint.TileProgress, "save", save_twice)
    with pytest.raises(InterruptedError):
        similarity_matrix(wide, measure=measure, checkpoint=tmp_path)

    monkeypatch.setattr(checkpoint.TileProgress, "save", lambda _, n, sums: saved.append(sums[0]))
    monkeypatch.delattr(_core, "prepare_sets")
    resumed = similarity_matrix(wide, measure=measure, checkpoint=tmp_path)
    assert saved == [1, 2, 3, 4, 5, 6]  # the count of finished tiles
    assert_array_equal(resumed.values, expected.values)
    assert not list(tmp_path.glob("*/sums/*"))

    monkeypatch.delattr(_core, "score_pairs")
    recalled = similarity_matrix(wide, measure=measure, checkpoint=tmp_path)
    assert_array_equal(recalled.chance, expected.chance)


def test_scores_are_recalled_whether_or_not_their_tiles_were_kept(wide, tmp_path, work):
    memory = least_memory(wide, measure="cka_rbf")
    tight = similarity_matrix(wide, measure="cka_rbf", memory=memory, checkpoint=tmp_path)
    work.take()
    roomy = similarity_matrix(wide, measure="cka_rbf", checkpoint=tmp_path)
    assert work.take() == (0, 0)
    assert_array_equal(roomy.values, tight.values)


@pytest.mark.parametrize("measure", ["cka", "cka_debiased"])
@pytest.mark.parametrize("count", [2, 6])  # the feature form, and the kernel form
def test_error_bars_keep_their_bits(wide, save, measure, count, tmp_path, work):
    sets = [x[:, :100] for x in wide[:2]] if count == 2 else wide
    plain = uncertainty(sets, measure=measure, n_threads=1)
    paths = save(dict(enumerate(sets)))
    options = {"measure": measure, "memory": "16MB", "checkpoint": tmp_path / "kept"}
    for _ in range(2):
        work.take()
        kept = uncertainty(paths, n_threads=3, **options)
        assert_array_equal(kept.standard_error, plain.standard_error)
    assert work.take() == (0, 0)

import errno
import hashlib
import os
import shutil
import struct
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from svcca import _core, paired_similarity, similarity_matrix

pytestmark = pytest.mark.usefixtures("small_tiles")


@pytest.fixture
def kept(tmp_path):
    return tmp_path / "kept"


@pytest.fixture
def resume(kept, work):
    """Run with the checkpoint, check the result against a plain run, and return the work done."""

    def resume(*sets, call=similarity_matrix, **options):
        work.take()
        reports = []
        result = call(*sets, checkpoint=kept, progress=lambda *r: reports.append(r), **options)
        done = work.take()
        plain = call(*sets, **options)
        assert_array_equal(result.values, plain.values)
        assert_array_equal(result.ranks, plain.ranks)
        if plain.has_chance:
            assert_array_equal(result.chance, plain.chance)
        assert reports == sorted(set(reports))
        assert reports[-1][0] == reports[-1][1]
        return done

    return resume


@pytest.mark.parametrize("measure", ["svcca", "pwcca", "cka"])
def test_a_finished_run_is_recalled_without_any_work_or_any_basis(sets, resume, kept, measure):
    assert resume(sets, measure=measure) == (12, 66)
    shutil.rmtree(next(kept.glob("*/bases")))
    assert resume(sets, measure=measure, n_threads=3) == (0, 0)


def test_a_new_set_costs_only_its_row_wherever_it_goes(sets, resume):
    resume({label: x for label, x in sets.items() if label != "e"})
    assert resume(sets) == (1, 11)
    assert resume(list(sets.values())[3:9]) == (0, 0)


def test_one_changed_value_redoes_its_row_though_size_and_date_stay(sets, save, resume):
    paths = save(sets)
    resume(paths)
    before = paths["c"].stat()
    changed = sets["c"].copy()
    changed[-1, -1] += 5
    np.save(paths["c"], changed)
    os.utime(paths["c"], ns=(before.st_atime_ns, before.st_mtime_ns))
    assert resume(paths) == (1, 11)


def test_the_same_bytes_in_another_shape_or_type_are_another_set(sets, resume):
    pair = [sets["a"], sets["b"]]
    resume(pair)
    assert resume([x.reshape(24000, 16) for x in pair]) == (2, 1)
    assert resume([x.view(np.int32) for x in pair], precision="fast")[0] >= 2


@pytest.mark.parametrize(
    "options",
    [
        {"variance": 0.9},
        {"rank": 20},
        {"precision": "exact"},
        {"measure": "cca"},
        {"standardize": True},
    ],
)
def test_other_options_share_nothing(sets, resume, options):
    three = list(sets.values())[:3]
    resume(three)
    assert resume(three, **options) == (3, 3)
    assert resume(three) == (0, 0)


def test_a_measures_parameters_are_part_of_the_key_and_its_defaults_are_the_same(sets, resume):
    three = [x[:100] for x in list(sets.values())[:3]]
    resume(three, measure="knn")
    assert resume(three, measure="knn", measure_params={"k": 4}) == (3, 3)
    assert resume(three, measure="knn", measure_params={"k": 10}, on_invalid="nan") == (0, 0)


def test_other_kernels_or_operands_share_nothing(sets, resume, monkeypatch):
    three = list(sets.values())[:3]
    resume(three)
    monkeypatch.setattr(_core, "active_kernels", lambda: "other")
    assert resume(three) == (3, 3)
    monkeypatch.setattr(_core, "OPERAND_VERSION", -1)
    assert resume(three) == (3, 3)


def test_repeated_and_reordered_sets_keep_their_bits(sets, resume):
    repeated = [sets[label] for label in "abacba"]
    resume(repeated, measure="pwcca")
    assert resume(repeated, measure="pwcca") == (0, 0)
    assert resume([sets[label] for label in "cab"], measure="pwcca")[0] == 0
    assert resume([sets["a"]]) == (1, 0)
    assert resume([sets["a"]]) == (0, 0)


def test_paired_and_rectangular_calls_reuse_a_matrix(sets, resume):
    resume(sets)
    first, second = list(sets.values())[:6], list(sets.values())[6:]
    assert resume(first, second) == (0, 0)
    assert resume(first, second, call=paired_similarity) == (0, 0)


def test_refusals_and_their_second_round_are_kept(refused_sets, resume):
    assert resume(refused_sets, memory="9MB") == (8 + 8, 28 + 16)
    assert resume(refused_sets) == (0, 0)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data, other: b"",
        lambda data, other: data[:-8],
        lambda data, other: data + b"\0",
        lambda data, other: data[:8] + b"\2" + data[9:],
        lambda data, other: data[:-3] + bytes([data[-3] ^ 1]) + data[-2:],
        lambda data, other: other,
    ],
    ids=["emptied", "cut", "longer", "version", "one bit", "swapped"],
)
def test_a_damaged_piece_is_redone_and_no_other(sets, resume, kept, damage):
    resume(sets, n_threads=1)
    tile, other = sorted(kept.glob("*/tiles/*"))[:2]
    tile.write_bytes(damage(tile.read_bytes(), other.read_bytes()))
    prepared, scored = resume(sets)
    assert prepared == 0
    assert 0 < scored <= 5

    basis, other = sorted(kept.glob("*/bases/*"))[:2]
    basis.write_bytes(damage(basis.read_bytes(), other.read_bytes()))
    shutil.rmtree(tile.parent)
    assert resume(sets) == (1, 66)


def test_a_checkpoint_deleted_in_mid_run_is_made_again(sets, kept, monkeypatch):
    expected, score = similarity_matrix(sets, precision="exact").values, _core.score_pairs

    def deleting(*arguments):
        shutil.rmtree(kept, ignore_errors=True)
        return score(*arguments)

    monkeypatch.setattr(_core, "score_pairs", deleting)
    result = similarity_matrix(sets, precision="exact", memory="10MB", checkpoint=kept, n_threads=1)
    assert_array_equal(result.values, expected)


@pytest.mark.parametrize(("writes", "left"), [(5, (7, 66)), (15, (0, 66 - 3))])
def test_a_full_disk_loses_nothing_finished(sets, resume, kept, monkeypatch, writes, left):
    allowed = iter(range(writes))

    def filling(_):
        if next(allowed, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", filling)
        with pytest.raises(OSError, match=r"No space left.*checkpoint") as failure:
            similarity_matrix(sets, checkpoint=kept, n_threads=1)
    assert failure.value.errno == errno.ENOSPC
    assert not list(kept.rglob(".*"))
    prepared, scored = resume(sets)
    assert prepared == left[0]
    assert 0 < scored <= left[1]


def test_a_process_killed_while_writing_is_resumed(sets, save, resume, kept, tmp_path):
    script = """
import os, pathlib, signal, svcca
svcca._scoring.pair_loop.local._WORK_BETWEEN_SAVES = 0
writes = iter(range(12 + 1))
kill = getattr(signal, "SIGKILL", signal.SIGTERM)
os.fsync = lambda _: next(writes, None) is None and os.kill(os.getpid(), kill)
svcca.similarity_matrix(sorted(pathlib.Path().glob("*.npy")), checkpoint="kept", n_threads=1)
"""
    paths = save(sets)
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode != 0
    (abandoned,) = kept.rglob("*.partial")
    os.utime(abandoned, (1, 1))
    prepared, scored = resume(paths)
    assert prepared == 0
    assert 0 < scored < 66
    assert not abandoned.exists()


def test_version_1_is_laid_out_as_the_manual_says(sets, kept):
    m = similarity_matrix([sets["a"], sets["c"]], measure="cka", checkpoint=kept)
    (tile,) = kept.glob("v1-cka-*/tiles/*")
    data = tile.read_bytes()
    place = tile.relative_to(kept).as_posix().encode()
    assert (
        data[:48] == b"SVCCACKP" + struct.pack("<Q", 1) + hashlib.sha256(place + data[48:]).digest()
    )

    count, a, a_rank, _, c, c_rank, _, *pair = struct.unpack("<Q32sqd32sqdIIdd", data[48:])
    assert (count, a_rank, c_rank, pair) == (2, 32, 24, [0, 1, m[0, 1], m[1, 0]])
    kind = b'[[12000, 32], "<f4", 1.1920928955078125e-07, false]'
    assert a == hashlib.sha256(kind + sets["a"].tobytes()).digest()
    assert {path.name for path in kept.glob("*/bases/*")} == {a.hex(), c.hex()}


def test_a_bad_folder_is_refused_before_any_work(sets, kept, work):
    kept.write_text("mine")
    with pytest.raises(OSError, match="kept: it is a file"):
        similarity_matrix(sets, checkpoint=kept)
    with pytest.raises(TypeError, match="checkpoint must be the path of a folder"):
        similarity_matrix(sets, checkpoint=True)
    assert work.take() == (0, 0)
    assert kept.read_text() == "mine"

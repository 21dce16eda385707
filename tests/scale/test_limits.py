"""Limits that the system sets on the process."""

import contextlib
import sys

import numpy as np
import psutil
import pytest

import svcca
from svcca._base import machine
from svcca._base.cores import worker_count

linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces these limits")


@pytest.mark.parametrize(
    ("highest", "high", "left"), [(10**6, "max", 600000), ("max", 9 * 10**5, 500000)]
)
def test_a_parent_cgroups_limits_count_and_its_cached_files_do_not(
    tmp_path, monkeypatch, highest, high, left
):
    (tmp_path / "job/step").mkdir(parents=True)
    for name, text in {
        "own": "0::/job/step",
        "job/memory.max": highest,
        "job/memory.high": high,
        "job/memory.current": 700000,
        "job/memory.stat": "anon 400000\ninactive_file 300000",
        "job/step/memory.max": "max",
    }.items():
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(machine, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(machine, "_OWN_CGROUPS", tmp_path / "own")
    assert machine.available_memory() == left


@contextlib.contextmanager
def room_for(size, name="RLIMIT_AS", used="vms"):
    import resource

    kind = getattr(resource, name)
    before = resource.getrlimit(kind)
    resource.setrlimit(kind, (getattr(psutil.Process().memory_info(), used) + size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(kind, before)


@linux
@pytest.mark.parametrize("limit", [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
@pytest.mark.parametrize(
    "call", [svcca.svcca, svcca.permutation_test, lambda *sets: svcca.similarity_matrix(sets)]
)
def test_a_ulimit_gets_the_size_needed_before_any_work(limit, call):
    x = np.broadcast_to(np.float64(1), (20000, 2000))  # constant, which any work would notice
    with room_for(4 * 10**8, *limit), pytest.raises(MemoryError, match=r"needs .*\d [MG]B"):
        call(x, x)


@linux
def test_threads_leave_most_of_a_limited_address_space_to_the_data():
    with room_for(5 * 10**8):
        assert worker_count(64) == worker_count() == 1
        assert 2e8 < machine.available_memory() < 3e8


@linux
def test_no_room_for_a_blas_buffer_is_an_error_however_small_the_work():
    with room_for(2 * 10**7), pytest.raises(MemoryError, match="ulimit leaves"):
        svcca.svcca([1, 2, 4], [1, 3, 2])

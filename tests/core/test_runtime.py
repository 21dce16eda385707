"""Threads, forks, signals, progress and imports."""

import itertools
import os
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import threadpoolctl

import oracle
import svcca
from svcca import _core
from svcca._base import cores, machine, runtime

SETS = oracle.related_sets(0, 800, [120] * 6, np.float32)

PRELUDE = """
import numpy as np
sets = list(np.random.default_rng(0).normal(size=(6, 800, 120)))
"""


def python(script, **environment):
    return subprocess.run(
        [sys.executable, "-c", PRELUDE + textwrap.dedent(script)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=600,
    )


def blas_threads():
    return [
        lib["num_threads"] for lib in threadpoolctl.threadpool_info() if lib["user_api"] == "blas"
    ]


def test_concurrent_callers_get_the_same_bits():
    calls = [lambda: svcca.similarity_matrix(SETS).values, lambda: svcca.cca(*SETS[:2]).x_weights]
    expected = [call() for call in calls]
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda call: call(), calls * 6))
    assert all(map(np.array_equal, results, expected * 6))


def test_concurrent_callers_each_get_their_blas_threads_and_leave_them_as_they_were():
    def seen(threaded):
        return runtime.run(lambda _: blas_threads(), cost=1e12, threaded_blas=threaded)

    with threadpoolctl.threadpool_limits(2, "blas"):
        before = blas_threads()
        with ThreadPoolExecutor(6) as pool:
            results = list(pool.map(seen, [False, False, True] * 4))
        assert blas_threads() == before
    single = [1] * len(before)
    assert results == [single, single, before] * 4


def test_progress_rises_to_its_total_in_the_calling_thread():
    seen = []
    svcca.similarity_matrix(SETS, progress=lambda done, total: seen.append((done, total)))
    assert seen[-1] == (6 + 15, 6 + 15)
    assert all(a < b for a, b in itertools.pairwise(seen))


def test_ctrl_c_ends_the_work_early_and_the_next_call_is_right():
    # The signal is sent by a Python thread, which could not run if the GIL were held.
    result = python("""
        import _thread, threading, svcca
        seen, started = [], threading.Event()
        threading.Thread(target=lambda: (started.wait(), _thread.interrupt_main())).start()
        def progress(done, total):
            seen.append(done / total)
            if done:
                started.set()
        before = svcca.similarity_matrix(sets).values
        try:
            svcca.similarity_matrix(sets * 60, progress=progress)
        except KeyboardInterrupt:
            print(seen[-1] < 0.5, np.array_equal(before, svcca.similarity_matrix(sets).values))
    """)
    assert (result.stdout, result.returncode) == ("True True\n", 0), result.stderr


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this platform cannot fork")
def test_a_child_forked_during_a_call_computes_too():
    result = python("""
        import os, svcca
        expected = svcca.similarity_matrix(sets, n_threads=2).values
        def fork(done, total):
            if os.fork() == 0:
                same = np.array_equal(svcca.similarity_matrix(sets, n_threads=2), expected)
                os._exit(0 if same and svcca.truncated_svd(sets[0]).rank > 100 else 1)
            print(os.wait()[1])
            raise SystemExit
        svcca.similarity_matrix(sets * 30, n_threads=2, progress=fork)
    """)
    assert (result.stdout, result.returncode) == ("0\n", 0), result.stderr


@pytest.mark.torch
@pytest.mark.parametrize("imports", ["torch, svcca", "svcca, torch"])
def test_pytorch_may_be_imported_before_or_after(imports):
    result = python(f"""
        import {imports}
        x = torch.tensor(sets[0]) @ torch.eye(120, dtype=torch.float64)
        print(round(svcca.similarity_matrix([x, *sets], n_threads=2)[0, 1], 9))
    """)
    assert (result.stdout, result.returncode) == ("1.0\n", 0), result.stderr


def test_importing_loads_no_heavy_library():
    result = python("""
        import sys, svcca
        svcca.similarity_matrix(sets)
        print({"sklearn", "matplotlib", "pandas", "torch", "dask", "tqdm"} & set(sys.modules))
    """)
    assert result.stdout == "set()\n", result.stderr


def test_the_environment_forces_kernels_and_threads():
    show = "import svcca; svcca.show_config()"
    lines = python(show, SVCCA_KERNELS="portable", OMP_NUM_THREADS="3").stdout.splitlines()
    assert {("kernels", "portable"), ("threads", "3")} <= {
        tuple(line.split()[:2]) for line in lines
    }
    refused = python(show, SVCCA_KERNELS="sse9").stderr
    assert f"runs the kernels {', '.join(_core.supported_kernels())}, not 'sse9'" in refused


@pytest.mark.skipif(sys.platform != "linux", reason="control groups are Linux's")
def test_the_default_thread_count_honours_the_quota_of_a_parent_group(tmp_path, monkeypatch):
    files = {"job/cpu.max": "250000 100000", "job/step/cpu.max": "max 100000"}
    for name, text in {**files, "own": "0::/job/step"}.items():
        Path(tmp_path, name).parent.mkdir(parents=True, exist_ok=True)
        Path(tmp_path, name).write_text(text)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(machine, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(machine, "_OWN_CGROUPS", tmp_path / "own")
    for allowed, expected in ((16, 3), (2, 2)):
        monkeypatch.setattr("joblib.cpu_count", lambda n=allowed: n)
        cores._cores_within_quotas.cache_clear()
        assert cores.worker_count() == expected
    cores._cores_within_quotas.cache_clear()
    assert cores.worker_count(1000) <= 64


@pytest.mark.parametrize("setting", [{"OMP_PROC_BIND": "true"}, {"OMP_PLACES": "cores"}])
def test_thread_placement_leaves_every_core_in_use(setting, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    result = python("import svcca._base.cores as c; print(c.worker_count())", **setting)
    assert result.stdout == f"{cores.worker_count()}\n", result.stderr


def test_brief_work_stays_on_this_thread_and_passes_its_error_on():
    def work(job):
        return threading.get_ident(), job.workers

    assert runtime.run(work, cost=1e8, workers=3) == (threading.get_ident(), 3)
    assert runtime.run(work, cost=1e10, workers=3)[0] != threading.get_ident()
    with pytest.raises(ZeroDivisionError):
        runtime.run(lambda job: 1 / 0, cost=1e8, workers=3)

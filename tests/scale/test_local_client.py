"""A local Dask cluster writes its workers' thread limits into the client's environment."""

import os
from unittest import mock

import distributed

from svcca._base import cores


def test_starting_a_local_cluster_leaves_the_default_thread_count(monkeypatch):
    monkeypatch.setattr(cores, "_ASKED_AT_IMPORT", 0)
    monkeypatch.setattr(cores, "_usable_cores", lambda: 7)
    with mock.patch.dict(os.environ):
        for name in ("OMP_NUM_THREADS", "MALLOC_TRIM_THRESHOLD_"):
            os.environ.pop(name, None)
        with distributed.Client(n_workers=1, dashboard_address=None):
            assert os.environ["OMP_NUM_THREADS"] == "1"
            assert cores.worker_count() == 7
        os.environ["OMP_NUM_THREADS"] = "3"
        assert cores.worker_count() == 3

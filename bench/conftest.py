"""Options of `pytest bench`, and the tables that it ends with."""

import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from meters import Run
from tables import report

_results: dict[str, dict[str, Run]] = {}


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--quick", action="store_true", help="a few sets of each workload")
    parser.addoption("--whole", action="store_true", help="sample none of the library's runs")
    parser.addoption("--real", type=Path, help="a folder of .npy activations, as a workload")
    parser.addoption("--layers", type=Path, help="what `svcca extract` wrote for one text")
    parser.addoption("--large", action="store_true", help="also run 4 × 8192 × 4096")
    parser.addoption("--google", type=Path, help="a copy of google/svcca, for the recipe")


@pytest.fixture(scope="session")
def get_cca_similarity(pytestconfig: pytest.Config) -> Callable[..., Any] | None:
    """Load the original's function by path, since our module has the same name."""
    folder = pytestconfig.getoption("google")
    return folder and runpy.run_path(str(folder / "cca_core.py"))["get_cca_similarity"]


@pytest.fixture
def record(benchmark: Any) -> Callable[[str, str, Callable[[], Run]], Run]:
    """Run a contender once under pytest-benchmark, and keep its result for the tables."""

    def run(workload: str, name: str, contender: Callable[[], Run]) -> Run:
        benchmark.group = workload
        result: Run = benchmark.pedantic(contender, rounds=1)
        benchmark.extra_info.update(seconds=result.seconds, memory=result.memory, **result.stages)
        _results.setdefault(workload, {})[name] = result
        return result

    return run


def pytest_terminal_summary(terminalreporter: Any) -> None:
    if _results:
        terminalreporter.write_line("\n" + "\n".join(report(_results)))

"""The examples of the manual, the README and the docstrings run as written."""

import doctest
import importlib.util
import pkgutil
import re
import textwrap
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import svcca

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^( *)```python\b.*\n((?s:.*?))^\1```$", re.MULTILINE)


def blocks(page):
    """Each block, moved down to its own line so that a traceback points into the page."""
    text = page.read_text(encoding="utf-8")
    return [
        "\n" * text.count("\n", 0, found.start(2)) + textwrap.dedent(found[2])
        for found in BLOCK.finditer(text)
    ]


def docstrings():
    names = [module.name for module in pkgutil.walk_packages(svcca.__path__, "svcca.")]
    for name in ["svcca", *names]:
        path = Path(importlib.util.find_spec(name).origin)
        if path.suffix == ".py" and ">>>" in path.read_text(encoding="utf-8"):
            yield name


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))] if blocks(page)]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_run_in_order(page):
    namespace = {"__name__": "__main__"}
    for block in blocks(page):
        exec(compile(block, str(page), "exec"), namespace)


@pytest.mark.parametrize("name", list(docstrings()))
def test_a_modules_examples_print_what_they_show(name):
    module = importlib.import_module(name)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for example in doctest.DocTestFinder().find(module, globs={"np": np, "svcca": svcca}):
        runner.run(example)
    assert runner.failures == 0
    assert runner.tries == Path(module.__file__).read_text(encoding="utf-8").count(">>> ")


def test_the_reference_has_every_public_name():
    listed = re.findall(r"^::: svcca\.([^_]\w*)", (ROOT / "docs/api.md").read_text("utf-8"), re.M)
    assert sorted(listed) == sorted({*svcca.__all__, "plot"})

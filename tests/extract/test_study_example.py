"""examples/study.py, in its quick mode, on tiny models and a made-up corpus."""

import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import svcca

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def study():
    plt.switch_backend("agg")
    return runpy.run_path(str(ROOT / "examples/study.py"))


def test_it_makes_every_figure_and_table_and_resumes(study, tiny, texts, tmp_path, monkeypatch):
    rng, corpus, out = np.random.default_rng(0), tmp_path / "NTREX/NTREX-128", tmp_path / "out"
    words = " ".join(line for lines in texts.values() for line in lines).split()
    lines = [rng.choice(words, length) for length in rng.integers(3, 20, 80)]
    corpus.mkdir(parents=True)
    for code in study["QUICK"].split():
        own = (np.where(rng.random(len(w)) < 0.3, rng.choice(words, len(w)), w) for w in lines)
        name = f"newstest2019-{'src' if code == 'eng' else 'ref'}.{code}.txt"
        (corpus / name).write_bytes("".join(" ".join(line) + "\r\n" for line in own).encode())
    models = ["--encoder", tiny("bert")[0], "--translator", tiny("t5")[0]]
    arguments = list(map(str, [corpus.parent, out, "--quick", *models]))
    study["main"](arguments)

    figures = {path.stem for path in out.glob("*.png")}
    assert figures == {"map", "eigenmap", "tree", "kinship", "script", "translation"}
    assert (out / "layers.md").read_text("utf-8").count("\n") == 4
    table = (out / "findings.md").read_text("utf-8").splitlines()
    assert len(table) == 2 + 6 + 4 + 3
    assert "nan" not in "".join(table)
    assert "appear" not in "".join(table)
    assert {row.split(" | ")[1].split()[0] for row in table[2:]} == {m.name for m in models[1::2]}
    assert (out / "maps.md").read_text("utf-8").count("%") == 4 * 3

    for name in "similarity_matrix", "uncertainty":
        monkeypatch.setattr(svcca, name, None)
    before = {path: path.stat().st_mtime_ns for path in out.rglob("*.np[yz]")}
    study["main"]([*arguments, "--only", "flan"])
    assert {path: path.stat().st_mtime_ns for path in out.rglob("*.np[yz]")} == before
    assert (out / "findings.md").read_text("utf-8").splitlines()[2:] == table[-3:]
    with pytest.raises(ValueError, match="not a copy of NTREX"):
        study["main"]([str(out), str(out)])


def test_the_manuals_page_has_a_place_for_each_table(study, tmp_path):
    page, before = tmp_path / "study.md", (ROOT / "docs/study.md").read_text("utf-8")
    page.write_text(before, "utf-8")
    for name in "runs", "findings", "layers", "maps":
        study["Study"](tmp_path, False, page).write(name, [name], [["1"]])
        assert f"| {name} |\n| --- |\n| 1 |\n\n" in page.read_text("utf-8")
    prose = [re.sub(r"(?m)^\|.*\n", "", text) for text in (before, page.read_text("utf-8"))]
    assert prose[0] == prose[1]


@pytest.mark.parametrize("part", ["--quick", "--only xlmr", "--encoder x", "--translator x"])
def test_part_of_the_study_may_not_replace_the_pages_results(study, part, tmp_path, capsys):
    with pytest.raises(SystemExit):
        study["main"]([str(tmp_path), str(tmp_path), "--page", "study.md", *part.split()])
    assert "--page needs the whole study" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("top", "margin", "paper", "verdict"),
    [
        (0.2, 0.01, 0.2, "appears"),
        (0.2, 0.01, 0.35, "appears weakly"),
        (0.28, 0.04, 0.2, "appears weakly"),
        (0.38, 0.04, 0.2, "does not appear"),
        (0.2, 0.01, 0.5, "does not appear"),
        (0.2, np.nan, 0.2, "does not appear"),
    ],
)
def test_a_verdict_needs_the_whole_interval_and_both_recipes(study, top, margin, paper, verdict):
    curve = [study["Estimate"](0.4, 0), study["Estimate"](top, margin)]
    assert study["shrinking"](curve, [0.4, paper])[-1] == verdict

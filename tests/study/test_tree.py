"""Relative scores, the tree, and the t-SNE map."""

import re

import matplotlib.pyplot as plt
import numpy as np
import pytest
import threadpoolctl
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, squareform

import svcca
from svcca import SimilarityMatrix, embed, plot


@pytest.fixture(autouse=True)
def no_windows():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def matrix(values, labels=None):
    n = len(values)
    return SimilarityMatrix(np.array(values, float), tuple(labels or range(n)), np.full(n, 5), 500)


def without(m, row):
    values = m.values.copy()
    values[row], values[:, row] = np.nan, np.nan
    return matrix(values, m.labels), m.select(m.labels[:row] + m.labels[row + 1 :])


def read_newick(text):
    """Return the length of the path between each two leaves, by their names."""
    stack, paths, last = [[]], {}, None
    assert text.endswith(";")
    for token in re.findall(r"'(?:[^']|'')*'|:[^,()]+|[(),]|[^(),:]+", text[:-1]):
        if token == "(":
            stack.append([])
        elif token == ")":
            one, other = stack.pop()
            for a in one:
                for b in other:
                    paths[a, b] = paths[b, a] = one[a] + other[b]
            stack[-1].append(last := one | other)
        elif token[0] == ":":
            last.update({leaf: depth + float(token[1:]) for leaf, depth in last.items()})
        elif token != ",":
            name = token[1:-1].replace("''", "'") if token[0] == "'" else token.replace("_", " ")
            stack[-1].append(last := {name: 0})
    return paths


def test_relative_scores_follow_their_definition(planted):
    m, others = planted()[0], ~np.eye(12, dtype=bool)
    level = np.array([row[keep].mean() for row, keep in zip(m.values, others, strict=True)])
    assert_allclose(m.relative, m.values - level - level[:, None] + m.values[others].mean())
    assert_array_equal(m.relative, m.relative.values.T)
    assert (m.relative.labels, m.relative.is_relative, m.is_relative) == (m.labels, True, False)
    assert "relative svcca" in repr(m.relative)


def test_relative_scores_of_a_rectangle_have_rows_and_columns_of_mean_zero(sets):
    m = svcca.similarity_matrix({"a": sets["a"], "c": sets["c"]}, sets).relative
    assert np.ptp(m.values) > 0.1
    assert_allclose(np.r_[m.values.mean(0), m.values.mean(1)], 0, atol=1e-15)


def test_a_set_without_scores_changes_no_other(planted):
    gapped, rest = without(planted()[0], 4)
    assert np.isnan(gapped.relative.values[4]).all()
    assert_allclose(gapped.relative.select(rest.labels), rest.relative, atol=1e-15)
    assert gapped.to_newick() == rest.to_newick()
    points = embed(gapped, method="tsne")
    assert np.isnan(points[4]).all()
    assert_array_equal(np.delete(points, 4, 0), embed(rest, method="tsne"))
    assert plot.tree(gapped).get_title("left") == "no scores for l04"


def test_chance_is_made_relative_too_and_adjusting_comes_first(planted, tmp_path):
    m = planted()[0]
    assert_allclose(m.relative.chance, matrix(m.chance).relative, atol=1e-15)
    assert not m.adjusted.relative.chance.any()
    with pytest.raises(ValueError, match=r"adjusted\.relative"):
        _ = m.relative.adjusted
    m.relative.save(tmp_path / "m.npz")
    assert svcca.load_result(tmp_path / "m.npz").is_relative


def test_relative_scores_that_fall_apart_still_have_a_map(planted):
    m, groups = planted(family=0.4, script=0)
    points, family = embed(m.relative), np.array(list(groups["family"].values()))
    distances, same = cdist(points, points), family == family[:, None]
    assert distances[same].max() < distances[~same].min()


def test_newick_of_a_known_tree():
    m = matrix([[1, 0.75, 0.25], [0.75, 1, 0.5], [0.25, 0.5, 1]], "abc")
    assert m.select(["a", "b"]).to_newick() == "(a:0.125,b:0.125);"
    assert read_newick(m.to_newick()) == {
        (x, y): 0.25 if "c" not in (x, y) else 0.625 for x in "abc" for y in "abc" if x != y
    }


@pytest.mark.parametrize("n", [3, 30, 520])
def test_paths_in_the_tree_are_scipys_cophenetic_distances(n):
    values = np.random.default_rng(n).uniform(-0.2, 1, (n, n))  # asymmetric, as PWCCA is
    distances = squareform(1 - (values + values.T) / 2, checks=False)
    expected = hierarchy.cophenet(hierarchy.linkage(distances, "average"))
    paths = read_newick(matrix(values).to_newick())
    found = [paths[str(i), str(j)] for i in range(n) for j in range(i + 1, n)]
    assert_allclose(found, expected, atol=1e-10)


def test_any_label_comes_back_from_newick(planted, awkward_labels):
    labels = (*awkward_labels, "deu_Latn", "it's", "a b", "x:1", "(y);", "[z]", "日本語", "")
    paths = read_newick(planted(labels=labels)[0].to_newick())
    assert {a for a, _ in paths} == set(labels)


def test_a_tree_deeper_than_pythons_stack_is_written():
    order = np.arange(1200)
    text = matrix(1 - np.maximum(order, order[:, None]) / 2000).to_newick()
    assert np.cumsum([(c == "(") - (c == ")") for c in text]).max() == 1199


def test_scores_that_have_no_tree_are_refused(sets):
    with pytest.raises(ValueError, match="against themselves"):
        svcca.similarity_matrix(sets, sets).to_newick()
    with pytest.raises(ValueError, match="at least two sets"):
        matrix([[1]]).to_newick()
    with pytest.raises(ValueError, match="'b' and 'c' is nan"):
        matrix([[1, 0.5, 0.5], [0.5, 1, np.nan], [0.5, np.nan, 1]], "abc").to_newick()


def test_the_figure_is_the_same_tree(planted):
    m, groups = planted()
    ax = plot.tree(m, groups=groups)
    leaves = [label.get_text() for label in ax.get_yticklabels()]
    assert leaves == re.findall(r"l[^:]+", m.to_newick())
    joins = hierarchy.linkage(squareform(1 - m.values), "average")[:, 2]
    assert_allclose([fork[1, 0] for fork in ax.collections[0].get_segments()], 1 - joins)
    colors = {leaves[row]: line.get_color() for line in ax.lines for row in line.get_ydata()}
    assert len({(groups["family"][leaf], colors[leaf]) for leaf in leaves}) == 3
    ax.figure.canvas.draw()
    edge = max(label.get_window_extent().x1 for label in ax.get_yticklabels())
    assert edge < ax.get_legend().get_window_extent().x0
    assert ax.get_legend().get_window_extent().x1 <= ax.figure.bbox.x1

    ax = plot.tree(m, groups=groups, within="F1", text="name")
    assert {t.get_text() for t in ax.get_yticklabels()} == {f"Name of {x}" for x in m.labels[1::3]}


def test_a_crowded_tree_has_no_labels(planted):
    with pytest.warns(UserWarning, match="not labelled"):
        assert plot.tree(planted(260)[0]).get_yticklabels() == []


@pytest.mark.parametrize("n", [6, 310])
def test_tsne_keeps_families_together_on_any_number_of_threads(planted, n):
    m = planted(n)[0]
    points = embed(m, method="tsne")
    distances = cdist(points, points) + np.diag(np.full(n, np.inf))
    assert_array_equal(distances.argmin(axis=1) % 3, np.arange(n) % 3)
    with threadpoolctl.threadpool_limits(1):
        assert_array_equal(embed(m, method="tsne"), points)


def test_tsne_takes_negative_scores_and_keeps_the_order_of_a_line():
    place = np.arange(25.0)
    points = embed(-np.abs(place - place[:, None]), 1, method="tsne")[:, 0]
    assert abs(np.sign(np.diff(points)).sum()) == 24
    with pytest.raises(ValueError, match="'eigenmap' or 'tsne', not 'umap'"):
        embed(np.eye(4), method="umap")
    with pytest.warns(UserWarning, match="arbitrary"):
        assert np.isfinite(embed(np.ones((5, 5)), method="tsne")).all()


def test_the_command_writes_the_tree_and_the_map_of_what_it_shows(cli, save, sets, tmp_path):
    printed = cli("compare", save(sets), "--adjusted", "--relative", "--map", "tsne", "-o", "out")
    m, out = svcca.similarity_matrix(sets), tmp_path / "out"
    shown = m.adjusted.relative

    def read(name, columns=4):
        return np.loadtxt(out / name, delimiter=",", skiprows=1, usecols=range(1, 1 + columns))

    assert_array_equal(read("similarity.csv"), m)
    assert_array_equal(read("adjusted.csv"), m.adjusted)
    assert_array_equal(read("relative.csv"), shown)
    assert_array_equal(read("embedding.csv", 2), embed(shown, method="tsne"))
    assert (out / "tree.nwk").read_text("utf-8") == shown.to_newick() + "\n"
    assert (out / "tree.png").read_bytes().startswith(b"\x89PNG")
    assert f"{shown['a', 'b']:.3f}" in printed.out
    assert "relative chance-adjusted SVCCA score" in printed.out
    paired = ("acts", "--against", "acts", "--paired", "--relative")
    assert "--relative" in cli("compare", *paired, status=2).err


def test_relative_scores_of_layers_and_their_mean_over_texts(cli, model, tmp_path, no_figures):
    a, b = model("a", texts="xy"), model("b", texts="xy")
    cli("compare", a, "--against", b, "--relative", "--error-bars", "-o", "out")
    each = [m.relative.values for m in svcca.load_result(tmp_path / "out").values()]
    found = np.loadtxt("out/relative.csv", delimiter=",", skiprows=1, usecols=(1, 2, 3))
    assert_allclose(found, np.mean(each, axis=0), atol=1e-15)
    assert "by relative SVCCA score" in cli("compare", model("c"), "--relative").out

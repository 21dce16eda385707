import dataclasses

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.manifold import SpectralEmbedding

from svcca import SimilarityMatrix, embed


@pytest.mark.parametrize(("n", "components"), [(5, 1), (12, 2), (103, 2), (40, 5)])
def test_embedding_is_scikit_learns(planted, n, components):
    matrix, _ = planted(n)
    spectral = SpectralEmbedding(components, affinity="precomputed", random_state=0)
    assert_allclose(embed(matrix, components), spectral.fit_transform(matrix.values), atol=1e-9)


def test_picture_is_the_same_every_time_and_in_any_order(planted):
    matrix, _ = planted()
    order = np.random.default_rng(1).permutation(12)
    assert_array_equal(embed(matrix), embed(matrix))
    assert_allclose(embed(matrix.values[np.ix_(order, order)]), embed(matrix)[order], atol=1e-12)


def test_rounding_does_not_mirror_a_symmetric_picture():
    chain = np.exp(-np.abs(np.subtract.outer(np.arange(6), np.arange(6))))
    for seed in range(10):
        jittered = chain + np.random.default_rng(seed).normal(0, 1e-14, chain.shape)
        assert_allclose(embed(jittered), embed(chain), atol=1e-10)


def test_equal_scores_warn_that_the_map_means_nothing():
    with pytest.warns(UserWarning, match="arbitrary"):
        assert embed(np.ones((5, 5))).shape == (5, 2)


def test_three_sets_are_enough():
    points = embed([[1, 0.9, 0.1], [0.9, 1, 0.2], [0.1, 0.2, 1]])
    assert abs(points[0, 0] - points[1, 0]) < abs(points[0, 0] - points[2, 0])


def test_asymmetric_scores_are_averaged_and_negative_ones_are_no_link(planted):
    values = planted()[0].values.copy()
    values[0, 1] = values[1, 0] = 0
    untidy = values + np.triu(np.full_like(values, 0.1), 1) - np.tril(np.full_like(values, 0.1), -1)
    untidy[0, 1] = untidy[1, 0] = -0.02
    before = untidy.copy()
    assert_allclose(embed(untidy), embed(values), atol=1e-12)
    assert_array_equal(untidy, before)


def test_adjusted_matrix_embeds_as_its_values_do(planted):
    adjusted = planted()[0].adjusted
    assert_array_equal(embed(adjusted), embed(adjusted.values))


def test_frame_is_read_by_its_labels(planted):
    matrix, _ = planted()
    frame = pd.DataFrame(matrix.values, matrix.labels, matrix.labels)
    assert_array_equal(embed(frame.iloc[:, ::-1]), embed(matrix))


@pytest.mark.parametrize("bridge", [0, -0.01, 1e-16])
def test_graph_that_falls_apart_names_a_piece(bridge):
    values = np.full((5, 5), float(bridge))
    values[:3, :3] = values[3:, 3:] = 0.8
    with pytest.raises(ValueError, match=r"2 groups.*'d', 'e'"):
        embed(SimilarityMatrix(values, tuple("abcde"), np.full(5, 3), 100))


@pytest.mark.parametrize(
    ("values", "components", "message"),
    [
        (np.ones((2, 2)), 2, "at least 3 sets, not 2"),
        (np.ones((4, 4)), 0, "at least 1"),
        (np.ones((3, 4)), 2, r"square.*\(3, 4\)"),
        ([[1, 1, 1], [1, 1, np.nan], [1, 1, 1]], 2, "'1' and '2' is nan"),
    ],
)
def test_unusable_scores_are_refused(values, components, message):
    with pytest.raises(ValueError, match=message):
        embed(values, components)


def test_sets_against_others_are_refused_even_when_square(planted):
    matrix, _ = planted(4)
    crossed = dataclasses.replace(matrix, other_labels=tuple("wxyz"), other_ranks=matrix.ranks)
    with pytest.raises(ValueError, match="compares sets with others"):
        embed(crossed)

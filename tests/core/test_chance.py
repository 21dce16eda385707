import math

import numpy as np
import pytest
from scipy import integrate, linalg

import oracle
import svcca
from svcca import chance_level


def of_random_subspaces(rng, n, p, q, trials):
    bases = np.linalg.qr(rng.normal(size=(trials, n - 1, p)))[0]
    return np.linalg.svd(bases[:, :q], compute_uv=False)


def of_bidiagonal_model(rng, n, p, q, trials):
    """The same law in O(p²) a trial (Edelman and Sutton 2008), for p + q < n."""
    k = np.arange(p, 0, -1)
    rho = []
    for _ in range(trials):
        c = rng.beta((q - p + k) / 2, (n - 1 - p - q + k) / 2)
        d = rng.beta(k[1:] / 2, (n - 2 * p + k[1:]) / 2)
        on, above = c * np.append(1, 1 - d), (1 - c[:-1]) * d
        squares = linalg.eigvalsh_tridiagonal(on + np.append(0, above), np.sqrt(on[:-1] * above))
        rho.append(np.sqrt(np.abs(squares)))
    return np.array(rho)


@pytest.mark.parametrize(
    ("draw", "n", "p", "q", "trials"),
    [
        (of_random_subspaces, 5, 2, 2, 40_000),
        (of_random_subspaces, 7, 3, 3, 20_000),
        (of_random_subspaces, 6, 3, 4, 5000),
        (of_random_subspaces, 12, 2, 7, 5000),
        (of_random_subspaces, 60, 3, 3, 10_000),
        (of_random_subspaces, 20, 9, 9, 3000),
        (of_random_subspaces, 100, 20, 20, 500),
        (of_random_subspaces, 81, 50, 60, 100),
        (of_bidiagonal_model, 81, 40, 40, 1000),
        (of_bidiagonal_model, 400, 30, 200, 200),
        (of_bidiagonal_model, 1997, 330, 330, 30),
        (of_bidiagonal_model, 1001, 500, 500, 30),
    ],
)
def test_chance_is_the_simulated_score_of_unrelated_sets(draw, n, p, q, trials):
    rho = draw(np.random.default_rng([n, p, q]), n, p, q, trials)
    # Σρ² has the known mean pq / (n − 1), and takes most of the noise away with it.
    scores, control = rho.mean(axis=1), (rho**2).mean(axis=1) - q / (n - 1)
    scores -= np.polyfit(control, scores, 1)[0] * control
    error = scores.std() / math.sqrt(trials)
    assert error < 2.5e-4
    assert chance_level(n, p, q) == pytest.approx(scores.mean(), abs=min(1e-3, 2e-4 + 4 * error))


@pytest.mark.parametrize("n", [3, 4, 5, 10, 101, 2000, 10**6])
def test_one_direction_has_the_mean_of_a_root_beta(n):
    for q in {1, 2, 3, n // 2, n - 2} & set(range(1, n - 1)):
        log_mean = math.lgamma((q + 1) / 2) - math.lgamma(q / 2)
        log_mean += math.lgamma((n - 1) / 2) - math.lgamma(n / 2)
        assert chance_level(n, 1, q) == pytest.approx(math.exp(log_mean), rel=1e-5)


@pytest.mark.parametrize(("n", "q"), [(5, 2), (9, 3), (30, 2), (30, 27)])
def test_two_directions_have_the_mean_of_their_joint_density(n, q):
    def total(of):
        def density(a, b):
            x, y = math.sin(a), math.sin(b)
            weight = (x * y) ** (q - 2) * (math.cos(a) * math.cos(b)) ** (n - 3 - q)
            return of(x, y) * weight * (y * y - x * x)

        return integrate.dblquad(density, 0, math.pi / 2, 0, lambda b: b, epsabs=0)[0]

    expected = total(lambda x, y: (x + y) / 2) / total(lambda x, y: 1)
    assert chance_level(n, 2, q) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("n", [2, 3, 10, 501])
def test_a_set_of_full_rank_gives_exactly_one(n):
    assert np.all(chance_level(n, n - 1, np.arange(1, n)) == 1)


def test_chance_is_symmetric_and_rises_with_the_larger_rank():
    ranks = np.arange(1, 90)
    levels = chance_level(90, ranks[:, None], ranks)
    assert np.array_equal(levels, levels.T)
    assert np.all((levels > 0) & (levels <= 1))
    assert all(np.all(np.diff(row[i:]) > 0) for i, row in enumerate(levels))


@pytest.mark.parametrize("rank", [1, 8, 9, 500])
def test_chance_falls_as_the_root_of_many_samples(rank):
    n = 10 ** np.arange(7, 13)
    scaled = chance_level(n, rank, rank) * np.sqrt(n)
    np.testing.assert_allclose(scaled, scaled[0], rtol=1e-4)
    assert 0 < chance_level(10**18, rank, rank) < 1e-7


def test_arrays_broadcast_to_what_scalars_give():
    assert type(chance_level(np.int64(50), 3, 4.0)) is float
    ranks = [3, 40, 3, 1, 40, 70]
    for n in (100, [100, 200, 100, 71, 500, 80]):
        levels = chance_level(n, np.array(ranks, np.uint8)[:, None], ranks)
        columns = list(zip(np.broadcast_to(n, 6), ranks, strict=True))
        expected = [[chance_level(m, p, q) for m, q in columns] for p in ranks]
        np.testing.assert_allclose(levels, expected, rtol=1e-12)
    assert chance_level(10, [], 2).shape == (0,)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((1, 1, 1), ValueError, "n_samples .* at least 2, not 1"),
        ((10, 0, 1), ValueError, "rank_x .* at least 1, not 0"),
        ((10, 1, [2, 2.5]), ValueError, "rank_y must be a whole number.* not 2.5"),
        ((np.inf, 1, 1), ValueError, "n_samples .* not inf"),
        ((10, np.nan, 1), ValueError, "rank_x .* not nan"),
        ((10, 3, [4, 10]), ValueError, "at most 9 directions, so a rank of 10"),
        ((10, None, 1), TypeError, "rank_x .* not None"),
        ((10, True, 1), TypeError, "rank_x .* not True"),
        (("10", 1, 1), TypeError, "n_samples .* not '10'"),
    ],
)
def test_impossible_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        chance_level(*arguments)


def test_chance_is_the_score_of_shuffled_real_activations():
    sets = svcca.datasets.load_languages().sets
    x, y = oracle.basis(sets["deu"]), oracle.basis(sets["rus"])
    rng = np.random.default_rng(0)
    shuffled = [np.linalg.svd(rng.permutation(x).T @ y, compute_uv=False) for _ in range(100)]
    result = svcca.svcca(sets["deu"], sets["rus"])
    assert result.chance == pytest.approx(np.mean(shuffled), abs=0.005)
    assert result.adjusted == pytest.approx((result.score - result.chance) / (1 - result.chance))

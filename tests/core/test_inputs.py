"""What is accepted, what is refused, and with what message."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

import oracle
import svcca
from svcca._base.rounded import rounded

X, Y = oracle.related_sets(0, 300, [70, 9])
WHOLE = np.round(X * 30)

ENTRY_POINTS = {
    "svcca": lambda x, y, **cut: svcca.svcca(x, y, **cut).score,
    "exact": lambda x, y, **cut: svcca.similarity_matrix(
        {"x": x, "y": y}, precision="exact", **cut
    )["x", "y"],
    "fast": lambda x, y, **cut: svcca.similarity_matrix({"x": x, "y": y}, precision="fast", **cut)[
        "x", "y"
    ],
}


@pytest.fixture(params=ENTRY_POINTS)
def score(request):
    return ENTRY_POINTS[request.param]


def assert_right(score, x, like=None, y=Y, **cut):
    expected = oracle.correlations(x if like is None else like, y, **cut).mean()
    bound = 1e-5 if score is ENTRY_POINTS["fast"] else 1e-10
    assert score(x, y, **cut) == pytest.approx(expected, abs=bound)


def unaligned(x):
    out = np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    out[:] = x
    return out


FORMS = {
    "Fortran order": np.asfortranarray,
    "strided": lambda x: np.repeat(np.repeat(x, 2, 0), 3, 1)[::2, ::3],
    "a slice of columns": lambda x: np.hstack([x, x])[:, :70],
    "reversed rows": lambda x: x[::-1].copy()[::-1],
    "reversed columns": lambda x: x[:, ::-1].copy()[:, ::-1],
    "unaligned": unaligned,
    "big-endian": lambda x: x.astype(">f4"),
    "read-only": lambda x: np.broadcast_to(x, x.shape),
    "nested lists": lambda x: x.tolist(),
    "objects": lambda x: x.astype(object),
    "DataFrame": pd.DataFrame,
    "nullable DataFrame": lambda x: pd.DataFrame(x).astype("Int64"),
    "sparse": scipy.sparse.csr_array,
    **{
        kind: lambda x, kind=kind: x.astype(kind)
        for kind in ("f2", "f4", "g", "i1", "i2", "i4", "i8")
    },
    **{kind: lambda x, kind=kind: (x + 128).astype(kind) for kind in ("u1", "u2", "u4", "u8")},
}


@pytest.mark.parametrize("form", FORMS)
def test_any_array_like_gives_the_same_score(form, score):
    assert np.abs(WHOLE).max() < 128
    assert_right(score, FORMS[form](WHOLE), like=WHOLE)


@pytest.mark.parametrize(
    "form", [lambda x: x * 1, lambda x: x.bfloat16(), list], ids=["gradient", "bfloat16", "list"]
)
def test_torch_tensors_give_the_same_score(form, score, torch):
    assert_right(score, form(torch.tensor(WHOLE, requires_grad=True)), like=WHOLE)


def test_every_float16_value_is_read_exactly():
    values = np.arange(2**16, dtype=np.uint16).view(np.float16)
    values = values[np.isfinite(values)]
    pair = np.stack([values, np.zeros_like(values)])
    assert np.array_equal(svcca.truncated_svd(pair).mean, values.astype(np.float64) / 2)


def test_booleans_vectors_and_memory_maps_are_sets(score, tmp_path):
    assert_right(score, np.greater(X, X.mean(axis=0)))
    assert_right(score, X[:, 0])
    np.save(tmp_path / "x.npy", X)
    assert_right(score, np.load(tmp_path / "x.npy", mmap_mode="r"))


def test_inputs_are_never_changed(score):
    x, y = X.copy(), Y.astype(np.float32)
    score(x, y)
    assert np.array_equal(x, X)
    assert np.array_equal(y, Y.astype(np.float32))
    assert x.flags.writeable


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "inf"), (-np.inf, "-inf")])
@pytest.mark.parametrize("place", [(0, 0), (270, 66)])
def test_a_value_that_is_not_finite_is_located(score, dtype, value, word, place):
    x = X.astype(dtype)
    x[place] = x[299, 0] = value
    with pytest.raises(ValueError, match=f"x'? has {word} at row {place[0]}, column {place[1]}$"):
        score(x, Y)


def test_nan_in_the_last_set_is_found_before_any_set_is_factored(monkeypatch):
    monkeypatch.delattr(svcca._core, "prepare_sets")
    with pytest.raises(ValueError, match="set 2 has NaN"):
        svcca.similarity_matrix([X, X, X * np.nan])


def test_different_sample_counts_give_both_shapes(score):
    with pytest.raises(ValueError, match=r"299 samples.*300.*\(299, 9\).*\(300, 70\)") as error:
        score(X, Y[1:])
    assert "transpos" not in str(error.value)


@pytest.mark.parametrize(
    ("x", "y", "which"), [(X.T, Y, "'?x"), (X, Y.T, "'?y"), (X.T, Y.T, "both")]
)
def test_a_transposed_set_gets_a_hint(score, x, y, which):
    with pytest.raises(ValueError, match=f"transposing {which}"):
        score(x, y)


def test_the_set_that_differs_from_most_is_blamed():
    with pytest.raises(ValueError, match=r"^'afr' has 299 samples but 'deu' has 300"):
        svcca.similarity_matrix({"afr": X[1:], "deu": X, "nld": Y})


@pytest.mark.parametrize(
    ("x", "kind", "message"),
    [
        (np.full((300, 4), 0.1), ValueError, "is constant"),
        (np.zeros((300, 0)), ValueError, "is empty"),
        (np.zeros((0, 4)), ValueError, "is empty"),
        (X[:1], ValueError, "has 1 sample"),
        (np.zeros((300, 2, 4)), ValueError, "has shape .*mean_pool"),
        (3.0, ValueError, "is a single value"),
        ([[1, 2], [3]], ValueError, "is not a rectangular array"),
        (np.ma.masked_less(X, 0), ValueError, "has masked entries"),
        (X * 1j, TypeError, "is complex"),
        (X.astype(str), TypeError, "must hold numbers"),
        (pd.DataFrame(X).assign(word="a"), TypeError, "must hold numbers"),
    ],
)
def test_an_unusable_set_is_named(score, x, kind, message):
    with pytest.raises(kind, match=f"^'?x'? {message}"):
        score(x, Y)


@pytest.mark.parametrize(
    ("option", "kind", "message"),
    [
        ({"variance": 99}, ValueError, "pass 0.99"),
        ({"variance": 0}, ValueError, "above 0"),
        ({"variance": np.nan}, ValueError, "above 0"),
        ({"variance": "all"}, TypeError, "a number"),
        ({"rank": 0}, ValueError, "at least 1"),
        ({"rank": 2.5}, TypeError, "an integer"),
    ],
)
def test_a_bad_truncation_is_refused(score, option, kind, message):
    with pytest.raises(kind, match=message):
        score(X, Y, **option)


@pytest.mark.parametrize("cut", [{}, {"variance": 1}, {"rank": 5}], ids=str)
def test_dead_duplicated_and_collinear_features_are_harmless(score, cut):
    x = X[:, :10]
    padded = np.column_stack([np.zeros(300), x, np.full(300, 0.1), x[:, :3], x[:, 1] - 2 * x[:, 5]])
    assert_right(score, padded, **cut)
    assert svcca.cca(padded, Y).ranks == (10, 9)


@pytest.mark.parametrize("cut", [{}, {"variance": 1}], ids=str)
def test_an_offset_of_1e8_is_harmless(score, cut):
    assert_right(score, X + 1e8, like=X + 1e8 - 1e8, **cut)


@pytest.mark.parametrize("cut", [{}, {"variance": 1}], ids=str)
@pytest.mark.parametrize("scale", [1e160, 1e-160, 1e307, 1e-300])
def test_extreme_scales_are_harmless(score, scale, cut):
    assert_right(score, X * scale, like=X, **cut)
    spectrum = svcca.truncated_svd(X * scale, **cut).singular_values
    assert_allclose(spectrum / scale, svcca.truncated_svd(X, **cut).singular_values)


@pytest.mark.parametrize("scale", [1e37, 1e-30])
def test_extreme_scales_are_harmless_in_float32(score, scale):
    assert_right(score, np.float32(X * scale))


def test_more_features_than_samples_go_through_the_smaller_side(score):
    # A features × features matrix would take 320 GB.
    rng = np.random.default_rng(0)
    x = (
        rng.normal(size=(12, 200_000)).astype(np.float32)
        * np.float32(np.linspace(1, 3, 12))[:, None]
    )
    assert_right(score, x, y=Y[:12], rank=4)


def test_saturation_gives_one_warning_at_the_callers_line():
    sets = oracle.related_sets(0, 40, [20, 20, 25])
    for call in (lambda: svcca.cca(*sets[:2]), lambda: svcca.similarity_matrix(sets, variance=1)):
        with pytest.warns(svcca.SaturationWarning, match="Use more samples") as caught:
            call()
        assert [w.filename for w in caught] == [__file__]
    assert svcca.cca(sets[0], sets[1][:, 1:]).correlations[0] < 1 - 1e-9


def test_a_job_that_cannot_fit_says_what_it_needs(score):
    huge = np.broadcast_to(np.float32(1), (3_000_000, 2_000_000))
    with pytest.raises(MemoryError, match=r"needs .*[\d,.]+ TB"):
        score(huge, huge)


def layer_normed(torch):
    """15 real directions, and one of rounding errors."""
    return torch.nn.functional.layer_norm(torch.tensor(X[:, :16]), (16,)).bfloat16()


@pytest.mark.parametrize(
    "form",
    [
        list,
        tuple,
        lambda x: [list(row) for row in x],
        lambda x: [x[0].float().numpy(), *x[1:]],
        lambda x: rounded(x.float().numpy(), 2.0**-7)[:, ::-1].copy(),
        lambda x: list(rounded(x.float().numpy(), 2.0**-7)),
        lambda x: pickle.loads(pickle.dumps(rounded(x.float().numpy(), 2.0**-7), protocol=5)),
    ],
)
def test_rows_of_a_torch_bfloat16_tensor_keep_its_precision(form, torch):
    states = layer_normed(torch)
    assert svcca.cca(states.float(), Y).ranks == (16, 9)
    assert svcca.cca(form(states), Y).ranks == (15, 9)


def test_a_list_of_masked_rows_is_refused_like_their_array(score):
    rows = list(np.ma.masked_equal(X, X[200, 3]))
    for given in (rows, [*X[:200], *rows[200:]], [list(row) for row in rows]):
        with pytest.raises(ValueError, match="has masked entries"):
            score(given, Y)
    assert_right(score, list(np.ma.masked_array(X)), like=X)


FRAME = pd.DataFrame(X[:, :5], index=[f"image{i}" for i in range(300)])
PAIRINGS = {
    "svcca": svcca.svcca,
    "cca": svcca.cca,
    "series": lambda x, y: svcca.cca(x, y[0]),
    "matrix": lambda x, y: svcca.similarity_matrix([X, pd.DataFrame(X), x, y], measure="cka"),
    "others": lambda x, y: svcca.similarity_matrix([x], [y]),
    "paired": lambda x, y: svcca.paired_similarity([x], [y]),
    "permutation": lambda x, y: svcca.permutation_test(x, y, n_permutations=2),
    "fit": lambda x, y: svcca.SVCCA().fit(x, y),
    "partial_fit": lambda x, y: svcca.SVCCA().partial_fit(x, y),
    "score": lambda x, y: svcca.SVCCA().fit(x, x).score(x, y),
    "cca_core": lambda x, y: svcca.cca_core.get_cca_similarity(x.T, y.T, verbose=False),
    "robust": lambda x, y: svcca.cca_core.robust_cca_similarity(x.T, y.T, compute_dirns=False),
    "pwcca": lambda x, y: svcca.pwcca.compute_pwcca(x.T, y.T),
    "pls": lambda x, y: svcca.numpy_pls.get_pls_similarity(x.T, y.T),
}


@pytest.mark.parametrize("call", PAIRINGS.values(), ids=PAIRINGS)
def test_frames_whose_index_is_in_another_order_get_one_warning(call):
    with pytest.warns(UserWarning, match="in another order.*sort_index") as caught:
        call(FRAME, FRAME.sort_index())
    assert [w.filename for w in caught] == [__file__]
    call(FRAME, FRAME**2)
    call(FRAME, FRAME.rename(index="other {}".format))

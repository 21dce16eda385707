import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import oracle
import svcca
from definitions import unbiased_hsic
from svcca import MinibatchCKA

SETS = oracle.related_sets(0, 400, [30, 8, 3])


def by_definition(batches):
    def mean_hsic(i, j):
        return sum(unbiased_hsic(b[i] @ b[i].T, b[j] @ b[j].T) / (len(b[i]) - 3) for b in batches)

    terms = np.array([[mean_hsic(i, j) for j in range(3)] for i in range(3)])
    return terms / np.sqrt(np.outer(terms.diagonal(), terms.diagonal()))


def batches_of(sets, ends):
    return list(zip(*(np.split(x, ends) for x in sets), strict=True))


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_batches_of_any_size_and_scale_give_the_mean_of_their_terms(scale):
    batches = batches_of(SETS, [4, 40, 350])
    square, rectangular = MinibatchCKA(), MinibatchCKA()
    for x, y, z in batches:
        square.update({"x": x * scale, "y": y, "z": z})
        rectangular = pickle.loads(pickle.dumps(rectangular.update([x * scale], [y, z])))
    m = square.result()
    assert_allclose(m.values, by_definition(batches), rtol=0, atol=1e-10)
    assert_allclose(rectangular.result().values, m.values[:1, 1:], rtol=0, atol=1e-10)
    assert (m.labels, m.n_samples, m.measure) == (("x", "y", "z"), 400, "cka_debiased")
    assert_array_equal(m.adjusted.values, m.values)


def test_it_tends_to_debiased_cka_and_keeps_no_batch():
    cka, sizes = MinibatchCKA(), set()
    for batch in batches_of(SETS, 10):
        sizes.add(len(pickle.dumps(cka.update(batch))) // 100)
    whole = svcca.similarity_matrix(SETS, measure="cka_debiased")
    assert_allclose(cka.result().values, whole.values, atol=0.04)
    assert max(sizes) - min(sizes) <= 1


def test_a_layer_may_be_dead_in_one_batch_but_is_nan_if_dead_in_all():
    (x, y, z), second = batches_of(SETS, 2)
    cka = MinibatchCKA().update([x, 0 * y, z])
    with pytest.warns(UserWarning, match="NaN, first those of 1"):
        assert np.isnan(cka.result().values).sum() == 5
    expected = by_definition([(x, 0 * y, z), second])
    assert_allclose(cka.update(second).result().values, expected, rtol=0, atol=1e-10)


def test_a_refused_batch_changes_nothing_and_labels_may_come_in_any_order():
    x, y, _ = SETS
    with pytest.raises(ValueError, match="no batch"):
        MinibatchCKA().result()
    cka = MinibatchCKA().update({"x": x, "y": y})
    before = cka.result()
    for batch, message in [
        (({"x": x, "z": y},), "only one of the two has 'y'"),
        (({"x": x, "y": y * np.nan},), "'y' has NaN"),
        (({"x": x[:3], "y": y[:3]},), "needs 4 samples"),
        (({"x": x, "y": y}, [y]), "others must be given with every batch"),
    ]:
        with pytest.raises(ValueError, match=message):
            cka.update(*batch)
    assert repr(cka.result()) == repr(before)
    assert_allclose(cka.update({"y": y, "x": x}).result().values, before.values)

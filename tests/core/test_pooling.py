import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import svcca

HIDDEN = np.random.default_rng(0).normal(size=(3, 5, 4))
LENGTHS = [5, 1, 3]
MASK = np.arange(5) < np.array(LENGTHS)[:, None]
POOLED = np.array([row[:length].mean(axis=0) for row, length in zip(HIDDEN, LENGTHS, strict=True)])


def test_masks_and_lengths_average_the_same_tokens():
    assert_allclose(svcca.mean_pool(HIDDEN), HIDDEN.mean(axis=1))
    assert_allclose(svcca.mean_pool(HIDDEN, lengths=LENGTHS), POOLED)
    for mask in (MASK, MASK.astype(int).tolist(), MASK[:, :, None] * 1.0):
        assert_allclose(svcca.mean_pool(HIDDEN, mask), POOLED)


def test_torch_tensors_are_pooled_like_arrays(torch):
    for mask in (MASK, torch.tensor(MASK)):
        assert_allclose(svcca.mean_pool(torch.tensor(HIDDEN, requires_grad=True), mask), POOLED)


@pytest.mark.parametrize("junk", [np.nan, np.inf])
@pytest.mark.parametrize("side", [1, -1])
def test_padding_may_hold_anything_on_either_side(junk, side):
    hidden = np.where(MASK[:, :, None], HIDDEN, junk)
    assert_allclose(svcca.mean_pool(hidden[:, ::side], MASK[:, ::side]), POOLED)


def test_float16_sums_do_not_overflow():
    pooled = svcca.mean_pool(np.full((1, 3000, 2), 60000, np.float16))
    assert pooled.dtype == np.float32
    assert pooled.tolist() == [[60000, 60000]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"mask": MASK * [[1], [0], [1]]}, "row 1 has no unmasked token"),
        ({"lengths": [5, 1, 0]}, "row 2 has no unmasked token"),
        ({"lengths": [5, 6, 1]}, "row 1 has length 6"),
        ({"lengths": [5, 1]}, r"needs \(3,\)"),
        ({"mask": MASK.T}, r"needs \(3, 5\)"),
        ({"mask": np.where(MASK, 0, -1e4)}, "1 for a token and 0 for padding"),
        ({"mask": MASK, "lengths": LENGTHS}, "not both"),
        ({"hidden": HIDDEN[0]}, r"\(batch, time, channels\)"),
    ],
)
def test_a_bad_argument_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        svcca.mean_pool(**{"hidden": HIDDEN} | arguments)


def test_feature_maps_are_pooled_over_space_in_either_layout():
    maps = np.random.default_rng(0).normal(size=(3, 4, 5, 6))
    assert_allclose(svcca.mean_pool(maps), maps.mean(axis=(2, 3)))
    assert_allclose(svcca.mean_pool(maps, channel_axis=-1), maps.mean(axis=(1, 2)))
    assert_allclose(svcca.mean_pool(HIDDEN.swapaxes(1, 2), MASK, channel_axis=1), POOLED)
    left = np.broadcast_to(np.arange(6) < 2, (3, 5, 6))
    assert_allclose(svcca.mean_pool(maps, left), maps[..., :2].mean(axis=(2, 3)))


def test_half_precision_is_remembered_through_slices_joins_and_pickles():
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(600, 1, 4))
    x, y = (svcca.mean_pool((signal @ rng.normal(size=(4, 32))).astype("f2")) for _ in "xy")
    assert svcca.cca(np.asarray(x), np.asarray(y)).correlations.mean() < 0.5
    x = pickle.loads(pickle.dumps(np.concatenate([x[:9], x[9:]]) * 2))
    assert_allclose(svcca.cca(x, np.asarray(y)).correlations, np.ones(4), atol=1e-4)
    assert type(x.sum()) is np.float32

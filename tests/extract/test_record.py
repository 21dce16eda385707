import pickle
import warnings
from collections import OrderedDict

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn

import svcca

MASK = torch.tensor([[1, 1, 1, 0], [1, 0, 0, 0], [1, 1, 1, 1]])


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def masked_mean(x, mask):
    x, mask = x.detach().double().numpy(), np.asarray(mask, bool)
    return np.array([row[keep].mean(0) for row, keep in zip(x, mask, strict=True)])


def test_feature_maps_are_pooled_over_space_and_batches_are_joined():
    model = nn.Sequential(nn.Conv2d(3, 5, 3), nn.Flatten(), nn.Linear(60, 2), nn.ReLU(inplace=True))
    x = torch.randn(7, 3, 5, 6)
    with svcca.record(model, ["0", "2"]) as states:
        for batch in x.split(3):
            model(batch).sum().backward()
    model(x)  # after the block, so not recorded
    assert_allclose(states["0"], model[0](x).detach().numpy().mean((2, 3)), atol=1e-6)
    assert_allclose(states["2"], model[:3](x).detach(), atol=1e-6)
    assert repr(states) == "Recording({'0': (7, 5), '2': (7, 2)})"


def test_channels_are_found_in_other_layouts():
    x = torch.randn(3, 4, 6)
    for model, options, expected in [
        (conv := nn.Conv1d(4, 5, 1), {}, conv(x).detach().mean(2)),
        (nn.Identity(), {"channel_axis": 1}, x.mean(2)),
        (nn.Identity(), {"batch_first": False}, x.mean(0)),
        (nn.Unflatten(2, (2, 3)), {"channel_axis": -1}, x.reshape(3, 8, 3).mean(1)),
    ]:
        with svcca.record(model, "", **options) as states:
            model(x)
        assert_allclose(states[""], expected, atol=1e-6)


def test_padding_may_be_on_the_left_hold_nan_and_overflow_float16():
    mask = MASK.flip(1)
    x = (60000 - 1000 * torch.rand(3, 4, 2)).half()
    x[mask == 0] = torch.nan
    model = nn.Identity()
    with svcca.record(model, "") as states:
        states.mask = mask.numpy()
        model(x)
        assert states.mask is None
    assert states[""].dtype == np.float32
    assert_allclose(states[""], masked_mean(x, mask), rtol=1e-6)


@pytest.mark.parametrize("by_position", [False, True])
def test_the_attention_mask_is_read_from_the_call(tiny, by_position):
    model, ids = tiny("bert")[2], torch.randint(5, 30, (3, 4))
    with svcca.record(model, "bert.encoder.layer.0") as states:
        args, keywords = ((ids, MASK), {}) if by_position else ((ids,), {"attention_mask": MASK})
        output = model(*args, **keywords, output_hidden_states=True)
    expected = masked_mean(output.hidden_states[1], MASK)
    assert_allclose(states["bert.encoder.layer.0"], expected, atol=1e-6)


def test_each_stack_gets_its_own_mask(tiny):
    model, ids, other = tiny("t5")[2], torch.randint(5, 30, (3, 4)), MASK.flip(0)
    with svcca.record(model, ["encoder.block.0", "decoder.block.0"]) as states:
        output = model(ids, MASK, ids, other, output_hidden_states=True)
    encoder, decoder = output.encoder_hidden_states[1], output.decoder_hidden_states[1]
    assert_allclose(states["encoder.block.0"], masked_mean(encoder, MASK), atol=1e-5)
    assert_allclose(states["decoder.block.0"], masked_mean(decoder, other), atol=1e-5)


@pytest.mark.filterwarnings("ignore:.*nested tensors")
@pytest.mark.parametrize("nested", [False, True])
def test_torch_transformers_mark_padding_the_other_way_round(nested):
    layer = nn.TransformerEncoderLayer(8, 2, 8, batch_first=True)
    model = nn.TransformerEncoder(layer, 2, enable_nested_tensor=nested).eval()
    with torch.no_grad(), svcca.record(model, "layers.1") as states:
        output = model(torch.randn(3, 4, 8), src_key_padding_mask=MASK == 0)
    assert_allclose(states["layers.1"], masked_mean(output, MASK), atol=1e-6)


def test_packed_sequences_keep_their_order_and_lengths():
    model, x = nn.LSTM(2, 5, batch_first=True), torch.randn(3, 4, 2)
    with svcca.record(model, "") as states:
        model(nn.utils.rnn.pack_padded_sequence(x, MASK.sum(1), True, enforce_sorted=False))
    assert_allclose(states[""], masked_mean(model(x)[0], MASK), atol=1e-6)


def test_a_failed_pass_adds_no_rows():
    model = nn.Sequential(nn.Identity(), nn.Linear(2, 2))
    with svcca.record(model, ["0", "1"]) as states:
        with pytest.raises(RuntimeError):
            model(torch.ones(3, 5))
        model(torch.ones(4, 2))
    assert [x.shape for x in states.values()] == [(4, 2), (4, 2)]


def test_an_unknown_layer_gets_the_near_matches(tiny):
    near = r"no layer 'encoder\.layer\.1'; near matches: 'bert\.encoder\.layer\.1'"
    with pytest.raises(ValueError, match=near), svcca.record(tiny("bert")[2], "encoder.layer.1"):
        pass


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (MASK.T, r"shape \(4, 3\), but '' has \(3, 4\)"),
        (MASK * torch.tensor([[1], [0], [1]]), "row 1 of the batch has no unmasked"),
        ((MASK - 1) * 1e9, "negative"),
    ],
)
def test_a_wrong_mask_is_refused(mask, message):
    model = nn.Identity()
    with svcca.record(model, "") as states:
        states.mask = mask
        with pytest.raises(ValueError, match=message):
            model(torch.ones(3, 4, 2))


def test_a_module_that_runs_twice_or_never_is_named():
    shared = nn.ReLU()
    model = nn.Sequential(shared, shared)
    with svcca.record(model, "1") as states, pytest.raises(ValueError, match="more than once"):
        model(torch.ones(2, 2))
    with pytest.raises(ValueError, match="'1' has given no output"):
        states["1"]


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(
    ("options", "rows"),
    [
        ({"pool": "first"}, lambda x: x[:1]),
        ({"pool": "last"}, lambda x: x[-1:]),
        ({"pool": "first", "skip": 1}, lambda x: x[1:2]),
        ({"pool": "positions", "skip": 1}, lambda x: x[1:]),
        ({"skip": 1}, lambda x: x[1:].mean(0, keepdims=True)),
    ],
)
def test_rows_are_the_chosen_unpadded_positions(options, rows, side):
    model, mask = nn.Linear(2, 5), np.array([[1, 1, 1, 0], [1, 1, 0, 0], [1, 1, 1, 1]])[:, ::side]
    with svcca.record(model, **options) as states:
        states.mask = mask
        y = model(torch.randn(3, 4, 2)).detach().numpy()
    expected = [rows(sample[kept == 1]) for sample, kept in zip(y, mask, strict=True)]
    assert_allclose(states[""], np.concatenate(expected), atol=1e-6)
    assert states.groups("").tolist() == [i for i, x in enumerate(expected) for _ in x]


def test_each_layer_may_have_its_own_pooling():
    model = nn.Sequential(nn.Conv2d(3, 4, 1), nn.Tanh(), nn.Tanh(), nn.ReLU(inplace=True))
    pools = {"?": "flatten", "1": "positions", "3": lambda y: y.amax((2, 3))}
    x = torch.randn(5, 3, 2, 3)
    with torch.no_grad():
        with svcca.record(model, "?", pool=pools) as states:
            y = model(x)
        assert_allclose(states["1"], model[:2](x).permute(0, 2, 3, 1).reshape(30, 4))
        assert_allclose(states["2"], model[:3](x).flatten(1))
    assert_allclose(states["3"], y.amax((2, 3)))


def test_a_sample_of_positions_is_the_same_in_any_model_and_batching():
    def drawn(channels, batch, seed=0):
        model = nn.MaxPool2d(1)
        with svcca.record(model, "", pool="positions", max_positions=4, seed=seed) as states:
            for x in numbers.expand(-1, channels, -1, -1).split(batch):
                model(x)
        assert_allclose(states.groups(""), states[""][:, 0] // 25)
        return states[""][:, 0].tolist()

    numbers = torch.arange(150.0).reshape(6, 1, 5, 5)
    assert drawn(2, 6) == drawn(3, 4) == sorted(set(drawn(2, 1))) != drawn(2, 6, seed=1)
    assert len(drawn(2, 6)) == 24
    assert len({number % 25 for number in drawn(2, 6)}) > 4


@pytest.mark.parametrize(
    ("layers", "names"),
    [
        (None, ["layer1.0", "layer1.1", "layer2.0"]),
        ("layer*.?", ["layer1.0", "layer1.1", "layer2.0"]),
        (["*.skip", nn.Linear], ["layer1.0.skip", "layer1.1.skip", "layer2.0.skip", "head"]),
    ],
)
def test_layers_are_found_by_pattern_class_and_repetition(layers, names):
    def block():
        return nn.Sequential(OrderedDict(skip=nn.Sequential(nn.Tanh())))

    stages = OrderedDict(layer1=nn.Sequential(block(), block()), layer2=nn.Sequential(block()))
    model = nn.Sequential(stages | {"head": nn.Linear(2, 2)})
    with svcca.record(model, layers) as states:
        model(torch.ones(3, 2))
    assert list(states) == names


def test_pop_gives_each_row_once():
    model, x = nn.Sequential(nn.Linear(2, 3), nn.Tanh(), nn.Linear(3, 2)), torch.randn(5, 2)
    with torch.no_grad(), svcca.record(model) as states:
        popped = [(model(batch), states.pop()) for batch in x.split(3)]
    for y, rows in popped:
        assert list(rows) == ["0", "2"]
        assert_allclose(pickle.loads(pickle.dumps(rows))["2"], y)
    assert not states.pop()


@pytest.mark.parametrize("how", ["bfloat16", "float16", "autocast"])
def test_half_precision_rounding_does_not_become_a_direction(how):
    dtype = getattr(torch, how.replace("autocast", "float32"))
    models, x = nn.ModuleList(nn.Linear(4, 32) for _ in "ab").to(dtype), torch.randn(600, 4)
    with svcca.record(models) as states, torch.autocast("cpu", enabled=how == "autocast"):
        for batch in x.to(dtype).split(200):
            models[0](batch), models[1](batch)
    assert svcca.similarity_matrix(states, measure="cca")["0", "1"] > 0.999


def test_a_first_position_that_swamps_the_rest_is_pointed_out():
    model, x = nn.Linear(2, 3), torch.randn(3, 4, 2) * torch.tensor([[100], [1], [1], [1]])
    with pytest.warns(UserWarning, match="first position.*skip=1") as told, svcca.record(model):
        model(x)
    assert told[0].filename == __file__
    with svcca.record(model, skip=1):
        model(x)


@pytest.mark.parametrize("odd_one", ["long", "ordinary"])
def test_the_first_sample_alone_does_not_decide_that(odd_one):
    model, x = nn.Linear(2, 3, bias=False), torch.ones(20, 4, 2)
    x[0 if odd_one == "long" else slice(1, None), 0] *= 100
    with warnings.catch_warnings(record=True) as told, svcca.record(model):
        warnings.simplefilter("always")
        for sample in x.split(1):
            model(sample)
        assert ["100 times" in str(each.message) for each in told] == [True] * (odd_one != "long")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pool": "words"}, "pool must be one of"),
        ({"pool": {"conv*": "first"}}, "fits no recorded layer"),
        ({"layers": nn.Conv2d}, "no layer of the class Conv2d"),
        ({"max_positions": 3}, 'needs pool="positions"'),
        ({"skip": 1}, "row 1 of the batch has no unmasked position in '' after skip=1"),
        ({"pool": "flatten"}, "differ in length"),
        ({"pool": lambda y: y}, r"gave the shape \(3, 4, 3\)"),
        ({"channel_axis": 3}, "channel_axis=3 does not fit"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    def run():
        with svcca.record(model, **options) as states:
            states.mask = MASK
            model(torch.ones(3, 4, 2))

    model = nn.Linear(2, 3)
    with pytest.raises(ValueError, match=message):
        run()

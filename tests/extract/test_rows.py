"""What a row of `extract` is, against transformers run on one sentence at a time."""

import shutil

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import svcca
from svcca._activations.store import row_groups

pytestmark = pytest.mark.filterwarnings("ignore:Recommended. pip install sacremoses")


def top(model, tokenizer, line):
    with torch.no_grad():
        output = model(**tokenizer(line, return_tensors="pt"), output_hidden_states=True)
    return output.hidden_states[-1][0].numpy()


@pytest.mark.parametrize(
    ("options", "rows"),
    [
        ({"pool": "first"}, lambda x: x[:1]),
        ({"pool": "last"}, lambda x: x[-1:]),
        ({"pool": "last", "special_tokens": False}, lambda x: x[-2:-1]),
        ({"pool": "positions", "skip": 1}, lambda x: x[1:]),
        ({"skip": 2}, lambda x: x[2:].mean(0, keepdims=True)),
    ],
)
def test_rows_are_the_chosen_tokens_in_order(tiny, texts, tmp_path, options, rows):
    folder, tokenizer, model = tiny("bert")
    svcca.extract(folder, {"deu": texts["deu"]}, tmp_path, batch_size=3, **options)
    expected = [rows(top(model, tokenizer, line)) for line in texts["deu"]]
    path = tmp_path / "encoder.02/deu.npy"
    assert_allclose(np.load(path), np.concatenate(expected), atol=1e-5)
    several = options.get("pool") == "positions"
    groups = np.repeat(range(4), [len(x) for x in expected]) if several else None
    assert_array_equal(row_groups(path), groups)


@pytest.mark.parametrize("skip", [0, 1])
def test_a_word_is_the_mean_of_its_tokens(tiny, texts, tmp_path, skip):
    folder, tokenizer, model = tiny("gpt2")  # a token is a byte, and a space begins the next word
    svcca.extract(folder, {"deu": texts["deu"]}, tmp_path, pool="words", skip=skip, prefix="ab:")
    expected = []
    for line in texts["deu"]:
        starts = [i for i, byte in enumerate(line.encode()) if byte == ord(" ")]
        words = np.split(top(model, tokenizer, f"ab:{line}")[3:], starts)
        expected += [word.mean(0) for word in words[skip:]]
    assert_allclose(np.load(tmp_path / "decoder.02/deu.npy"), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "options"), [("bert", {}), ("t5", {"target": "eng"}), ("m2m100", {"target": "eng"})]
)
def test_every_tokenizer_gives_the_same_words(tiny, texts, tmp_path, kind, options):
    del texts["fra"]
    done = svcca.extract(tiny(kind)[0], texts, tmp_path, pool="words", **options)
    for layer in done.layers:
        lines = texts["deu" if layer.startswith("encoder") else "eng"]
        groups = [number for number, line in enumerate(lines) for _ in line.split()]
        assert row_groups(tmp_path / layer / "deu.npy").tolist() == groups
        assert len(np.load(tmp_path / layer / "deu.npy")) == len(groups)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pool": "words", "max_length": 6}, "line 2 of 'deu' has a word.*raise the maximum"),
        ({"skip": 3}, "line 3 of 'deu' gives no token to pool after skipping 3"),
    ],
)
def test_a_row_that_cannot_be_made_is_named(tiny, texts, tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        svcca.extract(tiny("bert")[0], texts, tmp_path, **options)


def test_a_first_position_that_swamps_the_rest_is_pointed_out(tiny, texts, tmp_path):
    folder = shutil.copytree(tiny("gpt2")[0], tmp_path / "model")
    model = type(tiny("gpt2")[2]).from_pretrained(folder)
    model.transformer.wpe.weight.data[0] *= 100
    model.save_pretrained(folder)
    with pytest.warns(UserWarning, match="'decoder.00'.*first position.*--skip 1") as told:
        svcca.extract(folder, texts, tmp_path / "all")
    assert len(told) == 1
    svcca.extract(folder, texts, tmp_path / "rest", skip=1)


def test_a_long_token_that_begins_only_the_first_batch_is_not_taken_for_that(tiny, tmp_path):
    folder, tokenizer = shutil.copytree(tiny("gpt2")[0], tmp_path / "model"), tiny("gpt2")[1]
    model = type(tiny("gpt2")[2]).from_pretrained(folder)
    model.transformer.wte.weight.data[tokenizer("zoo").input_ids[0]] *= 100
    model.save_pretrained(folder)
    odd = "zoo" + " cat dog" * 4
    with pytest.warns(UserWarning, match="first position"):
        svcca.extract(folder, {"a": [odd]}, tmp_path / "alone")
    svcca.extract(folder, {"a": [odd, *["cat dog"] * 20]}, tmp_path / "among", batch_size=1)


def test_files_remember_half_precision(tiny, tmp_path):
    # Four words in four places span 15 directions at most, and their means far fewer.
    words = np.random.default_rng(0).choice(["cat", "dog", "park", "old"], (300, 4))
    lines = {"a": [" ".join(row) for row in words]}
    for dtype in ("float32", "bfloat16"):
        svcca.extract(tiny("gpt2")[0], lines, tmp_path / dtype, dtype=dtype, layers=[0], skip=8)
    full, half = (tmp_path / dtype / "decoder.00/a.npy" for dtype in ("float32", "bfloat16"))
    true, remembered, forgotten = svcca.similarity_matrix(
        [full, half, np.load(half)], measure="cca"
    ).ranks
    assert remembered <= true < forgotten

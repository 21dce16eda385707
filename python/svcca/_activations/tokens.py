"""Sentences to token ids, the row that each token goes into, and their grouping into batches."""

import bisect
import itertools
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Tokens:
    """Unpadded ids of each sentence, which of them are its own text, and the rows that were cut.

    `words` numbers each token's word, with -1 for none, if that was asked for.
    """

    ids: list[list[int]]
    is_text: list[list[bool]]
    cut: list[int]
    words: list[list[int]]


@dataclass(frozen=True)
class Rows:
    """The row that each token of each sentence goes into, or -1; and each row's sentence."""

    of_token: list[list[int]]
    sentences: NDArray[np.int64]
    skip: int

    @classmethod
    def of(cls, tokens: Tokens, pool: str, skip: int, special_tokens: bool) -> "Rows":
        """Lay out the rows in order of sentence, and then of position."""
        of_token = []
        sentences: list[int] = []
        for number, is_text in enumerate(tokens.is_text):
            kept = [i for i, text in enumerate(is_text) if i >= skip and (text or special_tokens)]
            if pool == "words":  # skip counts words, or it would count differently in two models
                local = {i: w - skip for i, w in enumerate(tokens.words[number]) if w >= skip}
            elif pool == "positions":
                local = {i: row for row, i in enumerate(kept)}
            else:
                local = dict.fromkeys({"first": kept[:1], "last": kept[-1:]}.get(pool, kept), 0)
            first = len(sentences)
            of_token.append([first + local[i] if i in local else -1 for i in range(len(is_text))])
            sentences += [number] * len(set(local.values()))
        return cls(of_token, np.array(sentences, np.int64), skip)


def word_ends(sentence: str) -> list[int]:
    """Return where each word ends: a word lies between spaces, and has a visible character."""
    words = re.finditer(r"\S+", sentence)
    return [w.end() for w in words if any(unicodedata.category(c)[0] not in "CM" for c in w[0])]


def tokenize(
    tokenizer: Any,
    sentences: Sequence[str],
    max_length: int,
    *,
    prefix: str = "",
    target: bool = False,
    words: bool = False,
) -> Tokens:
    """Tokenize `prefix + sentence` as a model's input, or as its labels if `target`."""

    def encode(texts: list[str], **options: Any) -> Any:
        return tokenizer(
            **{"text_target" if target else "text": texts},
            return_special_tokens_mask=True,
            return_attention_mask=False,
            return_token_type_ids=False,
            verbose=False,
            **options,
        )

    overhead = len(encode([prefix.rstrip()])["input_ids"][0])
    if max_length <= overhead:
        raise ValueError(
            f"a maximum length of {max_length} leaves no room for text: "
            f"special tokens and the prefix take {overhead}"
        )
    tag = encode([prefix.rstrip()], add_special_tokens=False)["input_ids"][0] if prefix else []
    # GPT-2 has <|endoftext|> for its unknown token too.
    if tag.count(tokenizer.unk_token_id) > prefix.count(str(tokenizer.unk_token)):
        raise ValueError(
            f"the prefix {prefix!r} is not in the model's vocabulary; if the model calls the "
            "language something else, pass --language LABEL=NAME (in Python, languages=)"
        )
    texts = [prefix + sentence for sentence in sentences]
    offsets = words and tokenizer.is_fast
    whole = encode(texts, return_offsets_mapping=offsets)
    ids, special = whole["input_ids"], whole["special_tokens_mask"]
    long = [row for row, tokens in enumerate(ids) if len(tokens) > max_length]
    if long:
        # The tokenizer cuts them itself, to keep the closing special tokens.
        short = encode([texts[row] for row in long], truncation=True, max_length=max_length)
        for i, row in enumerate(long):
            ids[row], special[row] = short["input_ids"][i], short["special_tokens_mask"][i]

    is_text = [_mark_text(*row, tag) for row in zip(ids, special, strict=True)]
    numbered = []
    for row, sentence in enumerate(sentences if words else ()):
        ends = word_ends(sentence)
        if offsets:
            spans = whole["offset_mapping"][row]
            found = [bisect.bisect(ends, start - len(prefix)) for start, _ in spans]
        else:
            found = _words_by_count(encode, sentence, ends, is_text[row])
        pairs = zip(found, is_text[row], strict=False)
        numbered.append([word if text and word < len(ends) else -1 for word, text in pairs])
    return Tokens(ids, is_text, long, numbered)


def batches(lengths: Sequence[int], size: int, overhead: float) -> Iterator[list[int]]:
    """Group rows of like length, longest first, so that a batch too large fails at once.

    A batch closes short of `size` if filling it would add more than `overhead` tokens of padding.
    """
    batch: list[int] = []
    for row in sorted(range(len(lengths)), key=lambda row: -lengths[row]):
        room = size - len(batch)
        if batch and (room == 0 or room * (lengths[batch[0]] - lengths[row]) > overhead):
            yield batch
            batch = []
        batch.append(row)
    yield batch


def _words_by_count(
    encode: Callable[..., Any], sentence: str, ends: list[int], is_text: list[bool]
) -> list[int]:
    """Give each token its word where there are no offsets, if the words split alike alone."""
    words = [sentence[start:end].strip() for start, end in itertools.pairwise([0, *ends])]
    pieces = encode(words, add_special_tokens=False)["input_ids"] if words else []
    found = [word for word, ids in enumerate(pieces) for _ in ids][::-1]
    alike = len(found) == sum(is_text)
    return [found.pop() if text and alike else -1 for text in is_text]


def _mark_text(ids: list[int], special: list[int], tag: list[int]) -> list[bool]:
    is_text = [not flag for flag in special]
    if tag:
        # A token that joins the prefix's end to the sentence's start counts as text.
        places = [place for place, flag in enumerate(is_text) if flag]
        for place, token in zip(places, tag, strict=False):
            if ids[place] != token:
                break
            is_text[place] = False
    return is_text

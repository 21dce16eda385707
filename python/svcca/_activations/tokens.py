"""Sentences to token ids, with the tokens to pool marked, and their grouping into batches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Tokens:
    """Unpadded ids of each sentence, which of them are its own text, and the rows that were cut."""

    ids: list[list[int]]
    is_text: list[list[bool]]
    cut: list[int]


def tokenize(
    tokenizer: Any,
    sentences: Sequence[str],
    max_length: int,
    *,
    prefix: str = "",
    target: bool = False,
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
    if tokenizer.unk_token_id in tag:
        raise ValueError(
            f"the prefix {prefix!r} is not in the model's vocabulary; if the model calls the "
            "language something else, pass --language LABEL=NAME (in Python, languages=)"
        )
    texts = [prefix + sentence for sentence in sentences]
    whole = encode(texts)
    ids, special = whole["input_ids"], whole["special_tokens_mask"]
    long = [row for row, tokens in enumerate(ids) if len(tokens) > max_length]
    if long:
        # The tokenizer cuts them itself, to keep the closing special tokens.
        short = encode([texts[row] for row in long], truncation=True, max_length=max_length)
        for i, row in enumerate(long):
            ids[row], special[row] = short["input_ids"][i], short["special_tokens_mask"][i]

    is_text = [_mark_text(*row, tag) for row in zip(ids, special, strict=True)]
    return Tokens(ids, is_text, long)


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

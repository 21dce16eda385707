"""Faults that real parallel corpora have, and that would blur their scores in silence."""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from svcca._activations.corpus import Corpus

# The three scripts that have look-alike letters.
_LATIN, _GREEK, _CYRILLIC = "A-Za-zÀ-ÖØ-öø-ɏ", "Α-ω", "Ѐ-ԯ"
_MIXED = re.compile(
    f"[{_LATIN}][{_GREEK}{_CYRILLIC}]|[{_GREEK}][{_LATIN}{_CYRILLIC}]|[{_CYRILLIC}][{_LATIN}{_GREEK}]"
)
# Foreign names with a native ending reach 1% of the lines of a sound text.
_MIXED_SHARE = 0.05

# Over this many lines, the lengths of a translation correlate by about 0.9, and shifted ones by 0.
_STRETCH, _FEWEST, _FOLLOWS = 60, 20, 0.4
_SPREAD = 0.2  # of log lengths; lines of one length show nothing


def faults(corpus: Corpus) -> Iterator[str]:
    """Describe each text whose words mix scripts, or whose lines do not follow the others'."""
    numbers = corpus.checked_lines
    lengths = np.empty((len(corpus.labels), len(numbers)), np.float32)
    for label, row in zip(corpus.labels, lengths, strict=True):
        lines = corpus.sentences(label, numbers)
        row[:] = np.log([len(line) + 5 for line in lines])
        mixed = [i for i, line in enumerate(lines) if _MIXED.search(line)]
        if len(mixed) > _MIXED_SHARE * len(lines):
            word = next(filter(_MIXED.search, lines[mixed[0]].split()))
            yield (
                f"{corpus.name(label)} has words that mix Latin, Cyrillic or Greek letters in "
                f"{len(mixed) / len(lines):.0%} of its lines, such as {word!r} in line "
                f"{numbers[mixed[0]]}. Look-alike letters break a word's tokens; the text is used "
                "as it is"
            )
    if len(lengths) < 2 or len(numbers) < _FEWEST:
        return
    lengths -= lengths.mean(axis=1, keepdims=True)
    two = len(lengths) == 2
    usual = lengths[1] if two else np.median(lengths, axis=0)
    others = f"those of {corpus.name(corpus.labels[1])}" if two else "the other texts'"
    for label, row in zip(corpus.labels, lengths, strict=True):
        if span := _astray(row, usual):
            yield (
                f"from about line {numbers[span[0]]} to {numbers[span[1]]}, the lines of "
                f"{corpus.name(label)} do not follow {others} in length; a line may be missing, "
                "added or out of order. The text is used as it is"
            )


def _astray(lengths: NDArray[np.float32], usual: NDArray[np.float32]) -> tuple[int, int] | None:
    """Return the first and last line of the stretches in which the two do not correlate."""
    width = min(_STRETCH, len(usual))
    starts = np.array([*range(0, len(usual) - width, width // 3), len(usual) - width])
    a, b = (x[starts[:, None] + np.arange(width)] for x in (lengths, usual))
    covariance = (a * b).mean(axis=1) - a.mean(axis=1) * b.mean(axis=1)
    weak = covariance < _FOLLOWS * a.std(axis=1) * b.std(axis=1)
    astray = starts[weak & (np.maximum(a.std(axis=1), b.std(axis=1)) > _SPREAD)]
    return (astray[0], astray[-1] + width - 1) if len(astray) else None

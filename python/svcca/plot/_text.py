"""Users' text in a figure: taken literally, and in fonts that have its characters."""

import functools
import unicodedata
import warnings
from collections.abc import Iterable
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from svcca._base.words import listing, printable


class Lettering:
    """Fonts for some texts. Call it on each text, and draw the result with `style`."""

    def __init__(self, texts: Iterable[str]) -> None:
        shown = list(dict.fromkeys(printable(text, None) for text in texts))
        families, self._missing = _cover(
            frozenset("".join(shown)), tuple(mpl.rcParams["font.family"])
        )
        self.style: dict[str, Any] = {"family": families, "parse_math": False, "usetex": False}
        if lost := [text for text in shown if self._missing.intersection(text)]:
            warnings.warn(
                f"no font that matplotlib knows has all the characters of {listing(lost, 4)}, so "
                "those are drawn as code points; install a font for their script, such as Noto "
                f"Sans, and delete the font list in {mpl.get_cachedir()}",
                stacklevel=3,
            )
        elif mpl.__version_info__ < (3, 11) and (joined := list(filter(_needs_shaping, shown))):
            warnings.warn(
                f"this matplotlib cannot join or reorder the letters of {listing(joined, 4)}; "
                "version 3.11 can",
                stacklevel=3,
            )

    def __call__(self, text: str, longest: int = 40) -> str:
        shown = printable(text, longest)
        return "".join(f"<{ord(c):04X}>" if c in self._missing else c for c in shown)


def _needs_shaping(text: str) -> bool:
    return any(
        unicodedata.bidirectional(c) in ("R", "AL") or "\u0900" <= c <= "\u109f" for c in text
    )


@functools.lru_cache(maxsize=32)
def _cover(
    characters: frozenset[str], families: tuple[str, ...]
) -> tuple[list[str], frozenset[str]]:
    """Add font families until they hold every character; return them and what is still missing."""
    chosen = list(families)
    missing = frozenset(c for c in characters if unicodedata.category(c) != "Cf")
    for family in families:
        missing -= _held(family, missing)
    # The Last Resort font "holds" everything, as boxes.
    spare = {f.name for f in font_manager.fontManager.ttflist if "Last" not in f.name}
    for family in sorted(spare, key=lambda name: ("Sans" not in name, len(name), name)):
        if not missing:
            break
        if held := _held(family, missing):
            chosen.append(family)
            missing -= held
    return chosen, missing


def _held(family: str, characters: frozenset[str]) -> frozenset[str]:
    try:
        properties = font_manager.FontProperties(family=[family])
        font = FT2Font(font_manager.findfont(properties, fallback_to_default=False))
    except (OSError, RuntimeError, ValueError):  # not installed, or not one FreeType can scale
        return frozenset()
    return frozenset(c for c in characters if font.scalable and font.get_char_index(ord(c)))

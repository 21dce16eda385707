"""Users' names and labels, as messages, tables and figures show them."""

import re
import unicodedata
from collections.abc import Sequence


def listing(names: Sequence[str], most: int = 8, *, quoted: bool = True) -> str:
    """Give the first few names, and count the rest."""
    shown = ", ".join(map(repr if quoted else str, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def natural(name: str) -> tuple[list[str | int], str]:
    """Return a sort key that puts "layer2" before "layer10"."""
    pieces = re.split(r"([0-9]+)", name)
    return [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)], name


def layer_order(name: str) -> tuple[bool, tuple[list[str | int], str]]:
    """Return a natural sort key that also puts an encoder before its decoder."""
    return "decoder" in name, natural(name)


def printable(text: str, longest: int | None = 40) -> str:
    """Return a label on one line, with control characters spelled out and its length bounded."""
    text = "".join(
        ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp") else c for c in text
    )
    if longest is None or len(text) <= longest:
        return text
    return f"{text[: longest // 2]}…{text[-(longest // 2 - 1) :]}"

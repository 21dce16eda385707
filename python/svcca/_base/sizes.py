"""Numbers of bytes, to and from text."""

import math
import numbers
import re

_SIZE = re.compile(r"\s*([0-9]*\.?[0-9]+(?:e[0-9]+)?)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)


def format_size(size: float) -> str:
    """Write a number of bytes in decimal units."""
    for unit, factor in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6)):
        if size >= factor:
            return f"{size / factor:,.1f} {unit}"
    return f"{size / 1e3:.1f} kB" if size >= 1e3 else f"{size:.0f} bytes"


def parse_size(size: float | str) -> float:
    """Return the bytes in a number of them, or in a text such as "4GB" or "500 MiB"."""
    if isinstance(size, bool) or not isinstance(size, str | numbers.Real):
        raise TypeError(f"memory must be a size such as '4GB' or a number of bytes, not {size!r}")
    if not isinstance(size, str):
        count = float(size)
    elif found := _SIZE.fullmatch(size):
        number, prefix, binary = found.groups(" ")
        power = " kmgt".index(prefix.lower())
        count = float(number) * (1024.0 if binary.strip() else 1000.0) ** power
    else:
        count = math.nan
    if not count > 0:
        raise ValueError(f"memory must be a positive size such as '4GB' or '500MiB', not {size!r}")
    return float(count)

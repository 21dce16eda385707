"""Printing lines and tables."""

from collections.abc import Iterable

from wcwidth import wcswidth

from svcca._base.words import printable
from svcca._showing.findings import Table, cell_text


def show(printed: Iterable[str | Table]) -> None:
    """Print each, with users' control characters spelled out and the columns in line."""
    for each in printed:
        rows = [[each]] if isinstance(each, str) else [each.header, *each.rows]
        cells = [[printable(cell_text(cell), None) for cell in row] for row in rows]
        widths = [max(map(wcswidth, column)) for column in zip(*cells, strict=True)]
        for row in cells:
            padded = (c + " " * (w - wcswidth(c)) for c, w in zip(row, widths, strict=True))
            print("  ".join(padded).rstrip())

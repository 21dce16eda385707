"""CSV files: numbers in full, and text that no spreadsheet takes for a formula."""

import codecs
import csv
import re
from typing import BinaryIO

from svcca._showing.findings import Cell, Grid, Table

# An apostrophe already there is matched too, so that "=x" and "'=x" stay different.
_FORMULA = re.compile(r"'*(?:\s*[=+\-@＝＋－＠]|[\t\r\n])")
_NUMBER = re.compile(r"-[0-9]+(?:\.[0-9]+)?")


def write_csv(file: BinaryIO, table: Table | Grid) -> None:
    """Write a table."""
    if isinstance(table, Grid):
        rows = zip(table.labels, table.values.tolist(), strict=True)
        table = Table(table.header, [[label, *row] for label, row in rows])
    lines = [table.header, *table.rows]
    plain = all(cell.isascii() for line in lines for cell in line if isinstance(cell, str))
    # Without the mark, Excel reads UTF-8 as a legacy code page.
    writer = csv.writer(codecs.getwriter("ascii" if plain else "utf-8-sig")(file))
    writer.writerows(map(_safe, line) for line in lines)


def _safe(cell: Cell) -> Cell:
    if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell

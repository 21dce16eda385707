"""CSV files: numbers in full, and text that no spreadsheet takes for a formula."""

import codecs
import csv
import io
import math
import re
from collections.abc import Sequence
from typing import BinaryIO

import msgspec

from svcca._showing.findings import Cell, Grid, Table

# An apostrophe already there is matched too, so that "=x" and "'=x" stay different.
_FORMULA = re.compile(r"'*(?:\s*[=+\-@＝＋－＠]|[\t\r\n])")
_NUMBER = re.compile(r"-[0-9]+(?:\.[0-9]+)?")


def write_csv(file: BinaryIO, table: Table | Grid) -> None:
    """Write a table. A NaN is an empty cell."""
    lines = [table.header, *(table.rows if isinstance(table, Table) else [table.labels])]
    if not all(cell.isascii() for line in lines for cell in line if isinstance(cell, str)):
        file.write(codecs.BOM_UTF8)  # without the mark, Excel reads UTF-8 as a legacy code page
    if isinstance(table, Table):
        file.writelines(map(_line, lines))
        return
    file.write(_line(table.header))
    for label, row in zip(table.labels, table.values, strict=True):
        # The same shortest digits as repr gives, ten times as fast.
        numbers = msgspec.json.encode(row.tolist())
        file.write(_line([label, ""])[:-2] + numbers[1:-1].replace(b"null", b"") + b"\r\n")


def _line(cells: Sequence[Cell]) -> bytes:
    csv.writer(text := io.StringIO()).writerow(map(_safe, cells))
    return text.getvalue().encode()


def _safe(cell: Cell) -> Cell:
    if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell):
        return f"'{cell}"
    return None if isinstance(cell, float) and math.isnan(cell) else cell

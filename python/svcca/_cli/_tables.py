"""Writing CSV and JSON files."""

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from svcca._base.files import atomic_write

Cell = str | float | None

# An apostrophe already there is matched too, so that "=x" and "'=x" stay different.
_FORMULA = re.compile(r"'*(?:\s*[=+\-@＝＋－＠]|[\t\r\n])")
_NUMBER = re.compile(r"-[0-9]+(?:\.[0-9]+)?")


def write_csv(path: Path, rows: Iterable[Sequence[Cell]]) -> None:
    """Write numbers in full, and text so that no spreadsheet takes it for a formula."""
    buffer = io.StringIO()
    csv.writer(buffer).writerows([_safe(cell) for cell in row] for row in rows)
    text = buffer.getvalue()
    with atomic_write(path) as file:
        # Without the mark, Excel reads UTF-8 as a legacy code page.
        file.write(text.encode("ascii" if text.isascii() else "utf-8-sig"))


def write_json(path: Path, document: Mapping[str, object]) -> None:
    """Write indented, strictly valid JSON."""
    with atomic_write(path) as file:
        file.write(json.dumps(document, indent=2, allow_nan=False).encode() + b"\n")


def _safe(cell: Cell) -> Cell:
    if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell

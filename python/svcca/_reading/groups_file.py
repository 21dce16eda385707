"""Reading a groups table as people and spreadsheets save it.

The labels being compared anchor the reading: the delimiter and the label column are those under
which the most labels are found.
"""

import csv
import io
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from svcca._base.text import read_text
from svcca._base.words import listing

_DELIMITERS = "\t,;|"
_NO_VALUE = {"", "-", "NA", "N/A", "n/a", "#N/A", "NULL", "null"}
_LABEL_HEADINGS = {"code", "file", "id", "iso", "label", "lang", "language", "name", "set"}
_INVISIBLE = dict.fromkeys([0x200B, 0xFEFF])


class _Row(NamedTuple):
    line: int
    cells: list[str]
    before_gap: bool = False

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def read_groups(path: Path, labels: Sequence[str]) -> dict[str, dict[str, str]]:
    """Return column -> label -> value, for every row of the table."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise ValueError(f"{path} is a spreadsheet; save it as CSV")
    match = _matcher(labels)
    rows, key = _split(path, read_text(path), labels, match)
    header, body = _find_header(rows, key, match)
    names = _column_names(path, header, body, key)

    columns: dict[str, dict[str, str]] = {name: {} for name in names.values()}
    lines: dict[str, int] = {}
    for row in body:
        found = match(row.cell(key))
        label = found or row.cell(key)
        if not label or row.cells == header:
            continue
        if found and header and len(row.cells) > len(header):
            raise ValueError(
                f"{path}, line {row.line}: {len(row.cells)} cells under {len(header)} headings; "
                "name every column, and put quotes round a value that holds the delimiter"
            )
        for column, name in names.items():
            value = row.cell(column)
            if value not in _NO_VALUE and columns[name].setdefault(label, value) != value and found:
                raise ValueError(
                    f"{path}: lines {lines[label]} and {row.line} disagree on the {name} of "
                    f"{label!r}: {columns[name][label]!r} and {value!r}"
                )
        lines.setdefault(label, row.line)
    for name, values in columns.items():
        _report_spellings(path, name, {values[label] for label in labels if label in values})
    return columns


def _clean(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFC", cell).translate(_INVISIBLE).split())


def _loose(cell: str) -> str:
    """Undo what a spreadsheet or a listing of files does to a label."""
    text = re.sub(r"^'|\.np[yz]$", "", _clean(cell).casefold())
    return re.sub(r"^0+(?=\d+$)", "", text)


def _matcher(labels: Sequence[str]) -> Callable[[str], str | None]:
    exact = {_clean(label): label for label in labels}
    counts = Counter(map(_loose, labels))
    loose = {_loose(label): label for label in labels if counts[_loose(label)] == 1}
    return lambda cell: exact.get(cell) or loose.get(_loose(cell))


def _parse(text: str, delimiter: str) -> list[_Row]:
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=False
    )
    rows: list[_Row] = []
    for record in reader:
        cells = [_clean(cell) for cell in record]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append(_Row(reader.line_num, cells))
        elif rows:
            rows[-1] = rows[-1]._replace(before_gap=True)
    return rows


def _split(
    path: Path, text: str, labels: Sequence[str], match: Callable[[str], str | None]
) -> tuple[list[_Row], int]:
    """Return the rows and the label column."""
    best: tuple[int, list[_Row], int, str] = (0, [], 0, "")
    for delimiter in _DELIMITERS:
        try:
            rows = _parse(text, delimiter)
        except csv.Error:
            continue
        found = {
            (column, label)
            for row in rows
            if len(row.cells) > 1
            for column, label in enumerate(map(match, row.cells))
            if label
        }
        counts = Counter(column for column, _ in found)
        for column in sorted(counts):
            if counts[column] > best[0]:
                best = (counts[column], rows, column, delimiter)
    count, rows, key, delimiter = best
    if not count:
        raise ValueError(
            f"{path} gives a group for none of the labels {listing(labels)}; it needs a column of "
            "labels and a column of groups, separated by commas, semicolons or tabs"
        )
    # A quote that is never closed would swallow every later row, this marker included.
    if _parse(f"{text}\nend", delimiter)[-1].cells != ["end"]:
        line = rows[-2].line + 1 if len(rows) > 1 else 1
        raise ValueError(f"{path}: a quote opened on or after line {line} is never closed")
    return rows, key


def _find_header(
    rows: list[_Row], key: int, match: Callable[[str], str | None]
) -> tuple[list[str], list[_Row]]:
    """Return the headings, if there are any, and the rows below them."""
    labelled = [i for i, row in enumerate(rows) if len(row.cells) > 1 and match(row.cell(key))]
    filled = Counter(c for i in labelled for c, cell in enumerate(rows[i].cells) if cell)
    used = {column for column, count in filled.items() if 2 * count > len(labelled)} - {key}
    if all(rows[i].cells[0].isdecimal() for i in labelled):
        used.discard(0)  # row numbers, which pandas and R leave without a heading

    # Titles and notes may stand above the header, and rows of other labels below it.
    values = {(column, rows[i].cell(column)) for i in labelled for column in used}
    start = next(
        i
        for i, row in enumerate(rows)
        if i == labelled[0] or any(cell and (c, cell) in values for c, cell in enumerate(row.cells))
    )
    above = [i for i in range(start) if len(rows[i].cells) > 1]
    if not above:
        return [], rows[start:]

    def likeness(index: int) -> tuple[bool, bool, bool]:
        row = rows[index]
        complete = all(row.cell(column) for column in used)
        named = row.cell(key).casefold().lstrip("# ") in _LABEL_HEADINGS
        remark = row.cells[0].startswith("#") or (row.before_gap and not rows[index + 1].before_gap)
        return named and complete, complete, not remark

    index = max(above, key=likeness)
    return rows[index].cells, rows[index + 1 :]


def _column_names(path: Path, header: list[str], body: list[_Row], key: int) -> dict[int, str]:
    used = sorted({c for row in body for c, cell in enumerate(row.cells) if cell} - {key})
    if not header:
        return {c: "group" if len(used) == 1 else f"column {c + 1}" for c in used}
    # A column without a heading is a row number, or the like.
    names = {c: header[c].lower() for c in used if c < len(header) and header[c]}
    for name, count in Counter(names.values()).items():
        if count > 1:
            raise ValueError(f"{path} has {count} columns called {name!r}")
    return names


def _report_spellings(path: Path, column: str, values: set[str]) -> None:
    plain = {v: unicodedata.normalize("NFKC", v).casefold().rstrip(".") for v in values}
    counts = Counter(plain.values())
    if alike := sorted((v for v in values if counts[plain[v]] > 1), key=lambda v: (plain[v], v)):
        warnings.warn(
            f"{path}: {listing(alike)} under {column!r} are spelled almost alike, "
            "but count as different groups",
            stacklevel=5,
        )

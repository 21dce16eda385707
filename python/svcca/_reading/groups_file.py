"""Reading a groups table: the column that holds most of the labels says which row is whose."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import zip_longest
from pathlib import Path

from svcca._base.text import read_text
from svcca._base.warning import warn
from svcca._base.words import listing

_MOST_BYTES, _MOST_ROWS, _MOST_COLUMNS = 50_000_000, 500_000, 1_000
_NO_VALUE = {"", "-", "NA", "N/A", "n/a", "#N/A", "NULL", "null"}
_HEADING = re.compile(r"(?i)[# ]*(code|file|id|iso|key|label|lang(uage)?|layer|model|name|set|tag)")
_GROUPING = re.compile(r"(?i)branch|category|class|family|group|kind|region|script|type")
_DISGUISE = re.compile(r"^'?0+(?=\d+$)|^'|\.np[yz]$")  # by a spreadsheet or a listing of files
_END = "end of the table"

_Rows = dict[int, list[str]]  # by line number
_Match = Callable[[str], str | None]


def read_groups(path: Path, labels: Sequence[str]) -> dict[str, dict[str, str]]:
    """Return column -> label -> value, for every row of the table."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise ValueError(f"{path} is a spreadsheet; save it as CSV")
    _check_size(path, path.stat().st_size, _MOST_BYTES, "bytes")
    text = _plain(read_text(path, cp1252=True))
    _check_size(path, text.count("\n"), _MOST_ROWS, "lines")
    match = _matcher(labels)
    readings = (_parse(path, text, delimiter, match) for delimiter in "\t,;|" if delimiter in text)
    count, key, rows, closed = max(readings, key=lambda each: each[0], default=(0, 0, {}, True))
    if not count:
        raise ValueError(
            f"{path} gives a group for none of the labels {listing(labels)}; it needs a column of "
            "labels and a column of groups, separated by commas, semicolons or tabs"
        )
    if not closed:
        raise ValueError(f"{path}: a quote opened on or after line {max(rows)} is never closed")

    rows = {line: row for line, row in rows.items() if len(row) > key}
    ours = {line: label for line, row in rows.items() if (label := match(row[key]))}
    header, first = _find_header(rows, key, list(ours))
    rows = {line: row for line, row in rows.items() if line >= first and row != header}
    names = _column_names(path, header, rows, key)
    columns: dict[str, dict[str, str]] = {name: {} for name in names.values()}
    lines: dict[str, int] = {}
    for line, row in rows.items():
        label = ours.get(line, row[key])
        if line in ours and 0 < len(header) < len(row):
            raise ValueError(
                f"{path}, line {line}: {len(row)} cells under {len(header)} headings; "
                "name every column, and put quotes round a value that holds the delimiter"
            )
        for column, value in enumerate(row):
            if label and column in names and value not in _NO_VALUE:
                earlier = columns[names[column]].setdefault(label, value)
                if earlier != value and line in ours:
                    raise ValueError(
                        f"{path}: lines {lines[label]} and {line} disagree on the "
                        f"{names[column]} of {label!r}: {earlier!r} and {value!r}"
                    )
        lines.setdefault(label, line)
    for name, values in columns.items():
        _report_spellings(path, name, {values[label] for label in labels if label in values})
    return columns


def _check_size(path: Path, count: int, most: int, what: str) -> None:
    if count > most:
        raise ValueError(f"{path} has {count:,} {what}, but a groups table may have {most:,}")


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", text).replace("\u200b", "").replace("\ufeff", "")


def _matcher(labels: Sequence[str]) -> _Match:
    exact = {" ".join(_plain(label).split()): label for label in labels}
    bare = {label: _DISGUISE.sub("", cell.casefold()) for cell, label in exact.items()}
    counts = Counter(bare.values())
    loose = {cell: label for label, cell in bare.items() if counts[cell] == 1}
    return lambda cell: exact.get(cell) or loose.get(_DISGUISE.sub("", cell.casefold()))


def _parse(path: Path, text: str, delimiter: str, match: _Match) -> tuple[int, int, _Rows, bool]:
    """Return the most labels in a column, that column, the rows, and whether quotes are closed."""
    reader = csv.reader(io.StringIO(f"{text}\n{_END}"), delimiter=delimiter, skipinitialspace=True)
    rows, line, row = {}, 1, []
    try:
        for record in reader:
            row = [" ".join(cell.split()) for cell in record]
            while row and not row[-1]:
                row.pop()
            if row and row != [_END]:
                rows[line] = row
            line = reader.line_num + 1
    except csv.Error:
        return 0, 0, {}, True
    _check_size(path, max(map(len, rows.values()), default=0), _MOST_COLUMNS, "columns")
    columns = zip_longest(*(row for row in rows.values() if len(row) > 1), fillvalue="")
    counts = [len(set(map(match, set(column))) - {None}) for column in columns] or [0]
    return max(counts), counts.index(max(counts)), rows, row == [_END]


def _find_header(rows: _Rows, key: int, ours: list[int]) -> tuple[list[str], int]:
    """Return the headings, if any, and the next line. Titles and notes may stand above them."""
    known = [rows[line] for line in ours if len(rows[line]) > 1]
    filled = Counter(c for row in known for c, cell in enumerate(row) if cell and c != key)
    used = {column for column, count in filled.items() if 2 * count > len(known)}
    if all(row[0].isdecimal() for row in known):
        used.discard(0)  # row numbers, which pandas and R leave without a heading
    values = {(c, cell) for row in known for c, cell in enumerate(row) if cell and c in used}
    forms = Counter(_form(row[key]) for row in known)

    above = {}
    for line, row in rows.items():
        named = bool(_HEADING.fullmatch(row[key]))
        headed = named or any(map(_GROUPING.fullmatch, row))
        like_a_label = not headed and 3 * forms[_form(row[key])] > len(known)
        if len(row) > 1 and (row is known[0] or like_a_label or values & set(enumerate(row))):
            break
        complete = all(column < len(row) and row[column] for column in used)
        remark = row[0].startswith("#") or (
            line + 1 not in rows and {line + 2, line + 3} <= rows.keys()
        )
        if len(row) > 1:
            above[line] = named and complete, complete, not remark
    if not above:
        return [], line
    line = max(above, key=above.__getitem__)
    return rows[line], line + 1


def _form(label: str) -> str:
    """Return what "deu" shares with "fin", and "seed2" with "seed10"."""
    return re.sub(r"\d+", "0", re.sub("[a-z]", "a", re.sub("[A-Z]", "A", label)))


def _column_names(path: Path, header: list[str], rows: _Rows, key: int) -> dict[int, str]:
    used = [c for c, cells in enumerate(zip_longest(*rows.values())) if c != key and any(cells)]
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
        warn(
            f"{path}: {listing(alike)} under {column!r} are spelled almost alike, "
            "but count as different groups"
        )

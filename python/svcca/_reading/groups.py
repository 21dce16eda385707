"""Facts about the sets, such as each language's family and script, and which of them to show."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from svcca._base.warning import warn
from svcca._base.words import listing
from svcca._reading.groups_file import read_groups
from svcca._reading.languages import GROUPINGS, language_columns


class _Table(Protocol):
    def items(self) -> Iterable[tuple[Any, Any]]: ...


GroupsLike = _Table | str | os.PathLike[str] | None


@dataclass(frozen=True)
class Groups:
    """A table as column -> label -> value. A label without a value is left out of the column."""

    columns: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    known_groupings: Sequence[str] = ()  # if not given, they are told by their repeating values

    def find(self, name: str) -> str:
        """Return the column called `name`, in any letter case."""
        for column in (name, *self.columns):
            if column in self.columns and column.casefold() == name.casefold():
                return column
        if not self.columns:
            raise ValueError(f"the column {name!r} was asked for, but no groups table was given")
        raise ValueError(
            f"the groups table has no column {name!r}; it has {listing(list(self.columns), 20)}"
        )

    def values(self, column: str, labels: Sequence[str]) -> list[str | None]:
        """Return each label's value in a column."""
        known = self.columns[self.find(column)]
        return [known.get(label) for label in labels]

    def names(self, labels: Sequence[str], column: str | None) -> list[str]:
        """Return each label's value in a column, or else the label itself."""
        if column is None:
            return list(labels)
        values = self.values(column, labels)
        return [value or label for value, label in zip(values, labels, strict=True)]

    def groupings(self, labels: Sequence[str]) -> list[str]:
        """Return the columns that divide these labels, passing over names and free text."""
        columns = self.known_groupings or self.columns
        varied = [c for c in columns if len(set(self.values(c, labels)) - {None}) > 1]
        if self.known_groupings:
            return varied
        shared = [
            c for c in varied if 3 * len(set(self.columns[c].values())) <= 2 * len(self.columns[c])
        ]
        return shared or [column for column in varied if column.casefold() != "name"]

    def nested(self, first: str, second: str, labels: Sequence[str]) -> bool:
        """Tell whether one column only subdivides the other, as branch does family."""
        both = zip(self.values(first, labels), self.values(second, labels), strict=True)
        met = {pair for pair in both if None not in pair}
        return len(met) in (len({a for a, _ in met}), len({b for _, b in met}))

    def members(
        self, group: str | tuple[str, str] | None, labels: Sequence[str]
    ) -> tuple[list[int], str]:
        """Return the rows and the name of "Turkic" or ("family", "Turkic"); for None, every row."""
        if group is None:
            return list(range(len(labels))), ""
        if not self.columns:
            raise ValueError("`within` names a group, so it needs `groups`")
        if isinstance(group, tuple):
            columns, value = [group[0]], str(group[1])
        else:
            columns, value = [*self.groupings(labels), *self.columns], str(group)
        for column in columns:
            if value in (values := self.values(column, labels)):
                return [row for row, found in enumerate(values) if found == value], value
        known = sorted(filter(None, set(self.values(columns[0], labels))))
        raise ValueError(
            f"no set is in the group {value!r}; {columns[0]!r} has {listing(known, 20)}"
        )

    def choose(
        self, labels: Sequence[str], color: str | None, marker: str | None
    ) -> tuple[str | None, str | None]:
        """Return the columns to colour and to mark by, picking both if neither is given."""
        if color is not None or marker is not None:
            return color and self.find(color), marker and self.find(marker)
        groupings = self.groupings(labels)
        if not groupings:
            return None, None
        crossing = (c for c in groupings[1:] if not self.nested(groupings[0], c, labels))
        return groupings[0], next(crossing, None)


def as_groups(groups: GroupsLike, labels: Sequence[str]) -> Groups:
    """Read "languages", a path, a DataFrame, {column: {label: value}} or {label: value}."""
    if groups is None:
        return Groups()
    known: Sequence[str] = ()
    if isinstance(groups, str | Path) and str(groups) == "languages" and not Path(groups).is_file():
        columns, known = language_columns(labels), GROUPINGS
        if not columns["name"]:
            raise ValueError(
                f"the built-in table of languages knows none of the labels {listing(labels)}; "
                "it takes codes such as de, deu, srp-Cyrl and deu_Latn"
            )
    elif isinstance(groups, str | os.PathLike):
        columns = read_groups(Path(groups), labels)
    elif not hasattr(groups, "items"):
        raise TypeError(
            "groups must be a path, a DataFrame or a mapping from label to group, "
            f"not {type(groups).__name__}"
        )
    else:
        table = dict(groups.items())
        if not all(hasattr(column, "items") for column in table.values()):
            table = {getattr(groups, "name", None) or "group": table}
        columns = {str(name): _column(column) for name, column in table.items()}
    missing = [label for label in labels if not any(label in c for c in columns.values())]
    if missing and len(missing) == len(labels):
        raise ValueError(
            f"the groups table has nothing for any of the labels {listing(missing)}; "
            "its keys, or a DataFrame's index, must be the labels"
        )
    if missing:
        warn(f"the groups table has nothing for {listing(missing, 20)}")
    return Groups(columns, known)


def _column(column: _Table) -> dict[str, str]:
    return {str(label): str(value) for label, value in column.items() if _is_given(value)}


def _is_given(value: object) -> bool:
    if isinstance(value, str):
        return bool(value)  # "nan" is the code of Min Nan
    return str(value) not in ("None", "nan", "<NA>", "NaT")

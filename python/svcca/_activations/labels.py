"""Labels from file names."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

# Such as de, deu, deu_Latn, srp-Cyrl, por-BR and es-419.
_LANGUAGE_TAG = re.compile(r"[a-z]{2,3}([-_]([A-Z][a-z]{3}|[A-Z]{2}|\d{3}))*")
_NOT_LANGUAGES = {"txt", "dev", "val", "ref", "src", "tgt", "trg", "raw", "tok", "tsv", "csv"}


def labels_of(paths: Sequence[Path]) -> list[str]:
    """Name each file by what sets it apart from the others, keeping language tags whole."""
    if len(paths) == 1:
        tags = [field for field in paths[0].name.split(".") if _is_tag(field)]
        return [tags[-1] if tags else paths[0].stem]
    names = [path.name for path in paths]
    if not _distinct(names):  # deu/test.txt beside eng/test.txt
        names = [f"{path.absolute().parent.name}.{path.name}" for path in paths]
    fields = [re.sub(r"(?i)(?<=.)\.txt$", "", name).split(".") for name in names]

    # Count from the end first: the corpus's own name comes before the language.
    depth = min(map(len, fields))
    columns = [[row[i] for row in fields] for i in (*range(-1, -depth - 1, -1), *range(depth))]
    for column in columns:
        if _distinct(column) and all(map(_is_tag, column)):
            return column
    rest = [".".join(row) for row in _without_shared_ends(fields)]
    for column in columns:
        if _distinct(column) and len({len(row) for row in fields}) == 1:
            rest = column
            break
    return _without_shared_words(rest)


def check_labels(labels: Iterable[str]) -> None:
    """Refuse labels that cannot each be one visible file in one folder."""
    seen: dict[str, str] = {}
    for label in labels:
        if not isinstance(label, str):
            raise TypeError(f"labels must be strings, not {label!r}")
        if not label or label.startswith(".") or re.search(r"[/\\:\x00-\x1f]", label):
            raise ValueError(
                f"{label!r} cannot be a label: labels become file names, so they must not be "
                "empty, start with a dot, or hold a slash or a colon"
            )
        if label.casefold() in seen:
            raise ValueError(
                f"the labels {seen[label.casefold()]!r} and {label!r} would share one file; "
                "rename one of the texts"
            )
        seen[label.casefold()] = label


def _is_tag(field: str) -> bool:
    return field not in _NOT_LANGUAGES and _LANGUAGE_TAG.fullmatch(field) is not None


def _distinct(names: Sequence[str]) -> bool:
    return len(set(names)) == len(names)


def _without_shared_ends(rows: list[list[str]]) -> list[list[str]]:
    for end, rest in ((0, slice(1, None)), (-1, slice(-1))):
        while all(len(row) > 1 and row[end] == rows[0][end] for row in rows):
            rows = [row[rest] for row in rows]
    return rows


def _without_shared_words(names: list[str]) -> list[str]:
    """Turn news_deu_Latn and news_eng_Latn into deu_Latn and eng_Latn."""
    for pattern in (r"^[^-_ ]*[-_ ]+(?=[^-_ ])", r"(?<=[^-_ ])[-_ ]+[^-_ ]*$"):
        while not all(map(_is_tag, names)):
            words = {match[0] if (match := re.search(pattern, name)) else None for name in names}
            if len(words) > 1 or None in words:
                break
            names = [re.sub(pattern, "", name, count=1) for name in names]
    return names

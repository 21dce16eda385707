"""The built-in table of languages. tools/make_language_table.py makes its data."""

import functools
import json
import re
from collections import Counter
from collections.abc import Sequence
from importlib import resources
from typing import NamedTuple

GROUPINGS = ("family", "branch", "script")

# A code, then perhaps a script, a region or a Glottocode: de, srp-Cyrl, deu_Latn, por-BR.
_LABEL = re.compile(r"([a-z]{2,3})(?:[-_]([a-z]{4}))?(?:[-_]([a-z]{2}|\d{3}|[a-z]{4}\d{4}))?")
# The groups that linguists usually call branches. A language under none has its family's name.
_BRANCHES = {
    *("Albanian", "Celtic", "Eastern Baltic", "Germanic", "Greek", "Indo-Aryan", "Iranian"),
    *("Romance", "Slavic", "Berber", "Chadic", "Cushitic", "Semitic", "Kipchak", "Oghuz"),
    *("Turkestan", "Bodic", "Sinitic", "Finnic", "Narrow Bantu", "Oceanic", "Armenic"),
}


class _Language(NamedTuple):
    name: str
    script: str
    lineage: list[str]


def language_columns(labels: Sequence[str]) -> dict[str, dict[str, str]]:
    """Return column -> label -> value, for the labels that name a language in the table."""
    languages, scripts = _table()
    rows, variants = {}, {}
    for label in labels:
        parts = _LABEL.fullmatch(label.rpartition("/")[2].lower())
        if parts and parts[1] in languages:
            name, usual, lineage = languages[parts[1]]
            script = parts[2].title() if parts[2] else usual
            branch = next((group for group in lineage if group in _BRANCHES), lineage[0])
            rows[label] = {
                "name": name,
                "family": lineage[0],
                "branch": "Armenian" if branch == "Armenic" else branch,
                "script": scripts.get(script, script),
                "lineage": " > ".join(lineage),
            }
            shown = script if script in ("Hans", "Hant") else rows[label]["script"]
            variants[label] = (parts[3] or "").upper() or (parts[2] and shown)
    counts = Counter(row["name"] for row in rows.values())
    for label, row in rows.items():
        if counts[row["name"]] > 1 and variants[label]:
            row["name"] += f" ({variants[label]})"
    return {
        column: {label: row[column] for label, row in rows.items() if row[column]}
        for column in ("name", *GROUPINGS, "lineage")
    }


@functools.cache
def _table() -> tuple[dict[str, _Language], dict[str, str]]:
    table = json.loads((resources.files(__package__) / "languages.json").read_text("utf-8"))
    languages: dict[str, _Language] = {}
    lineage: list[str] = []
    for codes, name, script, shared, *rest in table["languages"]:
        lineage = lineage[:shared] + rest  # each row shares so many groups with the one before
        languages |= dict.fromkeys(codes.split(), _Language(name, script, lineage))
    return languages, table["scripts"]

"""Make the table behind `--groups languages`.

    pip install babel && python tools/make_language_table.py GLOTTOLOG_CLDF/cldf \
        -o python/svcca/_reading/languages.json

Lineages are Glottolog's, from its CLDF release 5.1. Codes, English names and usual scripts are
the Unicode CLDR's, as packaged by Babel. datasets/NOTICE has the credits.
"""

import argparse
import csv
import json
import re
from collections import defaultdict
from itertools import takewhile
from pathlib import Path

from babel import Locale
from babel.core import get_global

# Languages of NTREX and FLORES-200 for which the CLDR gives no country.
MORE = """acm acq aeb ajp als apc arb ars ary arz ayr azb azj bjn cjk ckb dik fuc fuv gaz kbp khk
kmr knc lus lvs mey npi ory pbt pes plt prs quy swh taq tpi twi tzm uzn ydd zsm"""
# Codes that Glottolog lacks, or has for a whole group, and the language that stands for each.
STAND_INS = {
    "ajp": "apc",
    "hmn": "hnj",
    "nno": "nor",
    "nob": "nor",
    "twi": "aka",
}
NAMES = {
    "ajp": "South Levantine Arabic",
    "fuc": "Pulaar",
    "kmr": "Northern Kurdish",
    "prs": "Dari",
    "twi": "Twi",
}
SCRIPTS = {"hmn": "Latn", "mey": "Arab", "shi": "Arab"}  # as NTREX has them
SCRIPT_NAMES = {"Beng": "Bengali", "Hans": "Han", "Hant": "Han", "Kore": "Hangul"}


def read_parents(nexus: str) -> dict[str, str]:
    """Return each languoid's parent. In Newick, a group's name follows its closing bracket."""
    parents: dict[str, str] = {}
    stack = []
    for token in re.findall(r"[()]|\b[a-z0-9]{4}\d{4}(?=:)", nexus)[::-1]:
        if token == ")":
            stack.append(next(reversed(parents)))
        elif token == "(":
            stack.pop()
        else:
            parents[token] = stack[-1] if stack else ""
    return parents


def main() -> None:
    """Write the table."""
    parser = argparse.ArgumentParser(description="Make the built-in table of languages.")
    parser.add_argument("cldf", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    args = parser.parse_args()
    with (args.cldf / "languages.csv").open(encoding="utf-8") as file:
        languoids = {row["ID"]: row for row in csv.DictReader(file)}
    parents = read_parents((args.cldf / "classification.nex").read_text(encoding="utf-8"))
    by_code = {row["ISO639P3code"]: row for row in languoids.values() if row["Level"] != "family"}

    english, likely = Locale("en"), get_global("likely_subtags")
    aliases = {code: tag for code, tag in get_global("language_aliases").items() if code.isalpha()}
    spellings = defaultdict(list)
    for code, tag in sorted(aliases.items()):
        spellings[tag].append(code)
    tags = {tag for spoken in get_global("territory_languages").values() for tag in spoken}
    tags = {tag.partition("_")[0] for tag in tags} | {tag for tag in likely if len(tag) == 2}
    tags |= set(MORE.split()) | set(STAND_INS)
    codes = {code for tag in tags for code in (tag, *spellings[tag])}

    rows: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for code in sorted(codes):
        tag = aliases.get(code, code).partition("_")[0]
        kin = [STAND_INS.get(c, c) for c in (code, tag, *spellings[tag])]
        if not (own := next((by_code[c] for c in kin if c in by_code), None)):
            continue
        lineage, node = [], own["Language_ID"] or own["ID"]
        while node := parents.get(node, ""):
            lineage.append(languoids[node]["Name"])
        family = languoids[own["Family_ID"]]["Name"] if own["Family_ID"] else ""
        if family and lineage[-1:] != [family]:
            continue  # sign languages, pidgins and the like, which have no descent
        lineage = lineage[::-1] or [languoids[own["Language_ID"] or own["ID"]]["Name"]]
        name = NAMES.get(code) or english.languages.get(code) or english.languages.get(tag)
        script = SCRIPTS.get(code) or [*likely.get(tag, "").split("_"), ""][1]
        rows[" > ".join(lineage), name or own["Name"], script].append(code)

    # To keep it short, a lineage says how many groups it shares with the one before.
    lines, last = [], [""]
    for (descent, name, script), same in sorted(rows.items()):
        groups = descent.split(" > ")
        shared = len(list(takewhile(bool, map(str.__eq__, groups, last))))
        row = [" ".join(same), name, script, shared, *groups[shared:]]
        lines.append(json.dumps(row, ensure_ascii=False))
        last = groups
    used = {script for _, _, script in rows} | {"Hang", "Hans", "Hant", "Olck", "Tfng"}
    scripts = {s: SCRIPT_NAMES.get(s) or english.scripts[s] for s in sorted(used - {""})}
    body = ",\n".join(lines)
    text = f'{{"scripts": {json.dumps(scripts)},\n"languages": [\n{body}\n]}}\n'
    args.output.write_text(text, encoding="utf-8")
    print(f"{args.output}: {len(rows)} languages, {sum(map(len, rows.values()))} codes")


if __name__ == "__main__":
    main()

"""Which text feeds which stack, and how the model is told the languages."""

import re
import string
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from svcca._base.extras import require

_FIELDS = ("source", "target", "source_name", "target_name")


@dataclass(frozen=True)
class Task:
    """How one set is made: the labels of its texts, their language tokens, and its prefix."""

    source: str
    target: str | None
    source_code: str | None
    target_code: str | None
    prefix: str


@dataclass(frozen=True)
class Direction:
    """The text that all sets share, as their `source` or as their `target`, if there is one."""

    source: str | None
    target: str | None
    prefix: str
    languages: Mapping[str, str]

    def sets(self, labels: tuple[str, ...]) -> tuple[str, ...]:
        """Check the options against the texts' labels, and return those that get a set."""
        if self.source is not None and self.target is not None:
            raise ValueError("give a source or a target, not both: the other side is every text")
        for label in (self.source, self.target, *self.languages):
            if label is not None and label not in labels:
                raise ValueError(f"no text has the label {label!r}; there are {', '.join(labels)}")
        pivot = self.source or self.target
        if pivot is None and any(field.startswith("target") for field in self._fields()):
            raise ValueError("the prefix names the target language, so give a source or a target")
        if labels == (pivot,):
            raise ValueError(f"{pivot!r} is the only text; translation needs at least one more")
        sets = tuple(label for label in labels if label != pivot)
        for label in sets:
            self.task(label, None)
        return sets

    def task(self, label: str, tokenizer: Any) -> Task:
        """Return the task that makes the set `label`."""
        source, target = (label, self.target) if self.source is None else (self.source, label)
        values = {}
        for field in self._fields():
            language = source if field.startswith("source") else str(target)
            if language in self.languages:
                values[field] = self.languages[language]
            else:
                values[field] = _english_name(language) if field.endswith("_name") else language
        codes = _language_codes(tokenizer)
        return Task(
            source,
            target,
            self._code(source, codes) if codes else None,
            self._code(target, codes) if codes and target is not None else None,
            self.prefix.format(**values),
        )

    def _fields(self) -> list[str]:
        try:
            fields = [f for _, f, _, _ in string.Formatter().parse(self.prefix) if f is not None]
        except ValueError:
            fields = [""]
        if not set(fields) <= set(_FIELDS):
            raise ValueError(
                f"the prefix {self.prefix!r} may hold only {{{'}, {'.join(_FIELDS)}}}; "
                "double any other brace"
            )
        return fields

    def _code(self, label: str, codes: list[str]) -> str:
        name = self.languages.get(label, label)
        if name in codes:
            return name
        language, *details = _subtags(name)
        found = [code for code in codes if code.split("_")[0] == re.split(r"[-_]", name)[0]]
        found = found or [code for code in codes if _subtags(code)[0] == language]
        if len(found) > 1:
            found = [code for code in found if set(details) & set(_subtags(code))] or found
        if len(found) == 1 and not _scripts_differ(name, found[0]):
            return found[0]
        raise ValueError(
            f"cannot tell which of the model's language tokens stands for {name!r}; name it with "
            f"--language {label}=CODE (in Python, languages=). "
            f"Its codes include {', '.join((found or codes)[:6])}"
        )


def _language_codes(tokenizer: Any) -> list[str]:
    """Return the codes of a tokenizer that has language tokens (M2M100, NLLB, mBART)."""
    if not hasattr(tokenizer, "set_src_lang_special_tokens"):
        return []
    known = getattr(tokenizer, "lang_code_to_id", None)
    tokens = known or [*tokenizer.all_special_tokens, *tokenizer.get_added_vocab()]
    return sorted({token for token in tokens if re.fullmatch(r"[a-z]{2,3}(_\w+)?", token)})


def _scripts_differ(a: str, b: str) -> bool:
    return len({tag for name in (a, b) for tag in _subtags(name)[1:] if len(tag) == 4}) > 1


def _subtags(name: str) -> list[str]:
    """Split a language tag, spelling the language as CLDR does: deu_Latn gives de, latn."""
    language, *details = re.split(r"[-_]", name.lower())
    core = require("babel.core", extra="hf", purpose="Naming languages")
    return [core.get_global("language_aliases").get(language, language).split("_")[0], *details]


def _english_name(label: str) -> str:
    babel = require("babel", extra="hf", purpose="Naming languages")
    name = babel.Locale("en").languages.get(_subtags(label)[0])
    if name is None:
        raise ValueError(
            f"{label!r} is not a known language code; give its name for the prefix with "
            f"--language {label}=NAME (in Python, languages=)"
        )
    return str(name)

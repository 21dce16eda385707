"""Which text feeds which stack, and how the model is told the languages."""

import string
from collections.abc import Mapping
from dataclasses import dataclass

from svcca._activations.languages import TARGET_TAG, Languages, english_name, fitting, near
from svcca._base.warning import warn
from svcca._base.words import listing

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
        self.tasks(sets, Languages())
        return sets

    def tasks(self, labels: tuple[str, ...], known: Languages) -> dict[str, Task]:
        """Return the task that makes each set, or list every label that the model cannot take."""
        unfit: dict[str, list[str]] = {}

        def code(label: str, codes: tuple[str, ...]) -> str:
            name = self.languages.get(label, label)
            if len(found := fitting(name, codes)) == 1:
                return found[0]
            unfit[label] = near(name, codes)
            return ""

        tasks = {}
        for label, prefix in self._prefixes(labels).items():
            source, target = self._pair(label)
            if known.tags and not (tag := TARGET_TAG.search(prefix)):
                advice = (
                    "this model reads the language to produce from the start of its input; "
                    f"give a source or a target, or a prefix such as '{known.tags[0]} '"
                )
                if target is not None:
                    prefix = f"{code(target, known.tags)} {prefix}"
                elif known.tags[0].startswith(">>"):  # many Marian models are used without one
                    warn(advice)
                else:
                    raise ValueError(advice)
            elif known.tags and tag and tag[0] not in known.tags:
                unfit[target or label] = near(tag[0].strip("<2>"), known.tags)
            codes = [code(x, known.codes) if known.codes and x else None for x in (source, target)]
            tasks[label] = Task(source, target, codes[0], codes[1], prefix)
        if unfit:
            choices = [c for found in unfit.values() for c in found] or known.codes or known.tags
            raise ValueError(
                f"the language of {', '.join(map(repr, unfit))} is not in the model's vocabulary, "
                f"or fits several of its codes; name each with --language {next(iter(unfit))}=CODE "
                f"(in Python, languages=). Its codes include {listing(choices, 12, quoted=False)}"
            )
        return tasks

    def _pair(self, label: str) -> tuple[str, str | None]:
        return (label, self.target) if self.source is None else (self.source, label)

    def _prefixes(self, labels: tuple[str, ...]) -> dict[str, str]:
        prefixes, unknown = {}, []
        for label in labels:
            values: dict[str, str | None] = {}
            for field in self._fields():
                language = str(self._pair(label)[field.startswith("target")])
                spelled = english_name(language) if field.endswith("_name") else language
                values[field] = self.languages.get(language, spelled)
                unknown += [language] * (values[field] is None)
            prefixes[label] = self.prefix.format(**values)
        if unknown:
            raise ValueError(
                f"{', '.join(map(repr, dict.fromkeys(unknown)))} is not a known language code; "
                f"name it for the prefix with --language {unknown[0]}=NAME (in Python, languages=)"
            )
        return prefixes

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

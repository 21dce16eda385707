"""How a run's sets are shown. This is settled once, for all its layers."""

from collections.abc import Sequence

from svcca._reading.groups import Groups
from svcca._showing.layout.styles import Dress

# Any three sets make much the same triangle.
_FEWEST_FOR_OWN_MAP = 4


class Presentation:
    """The sets' looks, the groupings to measure, and the `subsets` that get a map of their own."""

    def __init__(
        self,
        labels: Sequence[str],
        groups: Groups,
        color: str | None = None,
        marker: str | None = None,
    ) -> None:
        self.labels, self.groups = labels, groups
        self.color, self.marker = groups.choose(labels, color, marker)
        self.dress = Dress.of(groups, labels, self.color, self.marker)
        chosen = filter(None, (self.color, self.marker))
        self.columns = list(dict.fromkeys([*groups.groupings(labels), *chosen]))
        self.subsets: dict[str, set[str]] = {}
        for column in self.columns:
            values = groups.values(column, labels)
            for value in sorted(filter(None, set(values))):
                members = {la for la, v in zip(labels, values, strict=True) if v == value}
                if _FEWEST_FOR_OWN_MAP <= len(members) < len(labels):
                    self.subsets[f"{column}: {value}"] = members

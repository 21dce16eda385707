"""Lines along the layers, and the shapes that go with them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from svcca._base.arrays import Floats
from svcca._showing.layout.order import stacks


@dataclass(frozen=True)
class Line:
    """Points, or the outline of an area. A `label` puts a line in the legend."""

    x: Floats
    y: Floats
    color: str
    label: str = ""
    dashed: bool = False
    width: float = 1


@dataclass(frozen=True)
class Axis:
    """Names along x, each with its place and its tick's text, and the stacks that they form."""

    names: list[str]
    places: Floats
    ticks: list[str]
    stacks: dict[str, list[int]]
    title: str

    @classmethod
    def of_layers(cls, names: Sequence[str]) -> Self:
        """Lay layers out from the bottom up, with a gap between stacks."""
        found = stacks(names)
        ordered = [name for stack in found.values() for name in stack]
        gaps = np.repeat(range(len(found)), [len(stack) for stack in found.values()])
        stem = "" if len(found) > 1 or "layer" in found else next(iter(found))
        return cls(
            ordered,
            np.arange(len(ordered)) + 0.8 * gaps,
            [short for stack in found.values() for short in stack.values()],
            {name: list(map(ordered.index, stack)) for name, stack in found.items()},
            f"{stem} layer".strip(),
        )

    @property
    def headings(self) -> dict[str, float]:
        """Where each stack's name stands, if there are several."""
        several = self.stacks.items() if len(self.stacks) > 1 else ()
        return {name: float(self.places[rows].mean()) for name, rows in several}


@dataclass(frozen=True)
class Curves:
    """A chart. Its areas lie at the back, then come the bars, the dots and the lines."""

    axis: Axis
    title: str
    areas: list[Line] = field(default_factory=list)
    bars: list[Line] = field(default_factory=list)
    dots: list[Line] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)

    @property
    def legend(self) -> list[Line]:
        """One line for each label."""
        return list({line.label: line for line in self.lines if line.label}.values())

    @property
    def corners(self) -> Floats:
        """The lower left and the upper right."""
        y = np.concatenate([each.y for each in (*self.areas, *self.dots, *self.lines)])
        low, high = (np.nanmin(y), np.nanmax(y)) if np.isfinite(y).any() else (0, 1)
        margin = max(0.05 * (high - low), 0.005)
        return np.array([[-0.7, low - margin], [self.axis.places[-1] + 0.7, high + margin]])

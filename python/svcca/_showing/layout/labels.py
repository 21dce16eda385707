"""Placing a label beside each point so that none covers another.

Each label tries spots on rings round its point, nearest first. Covering a label or a point is
ruled out; a long leader line, a line through a label or a point, and standing beside the wrong
point all cost. Labels are placed one by one, then moved again with the others in view. Nothing is
random.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from svcca._base.arrays import Floats

# Beyond this many points, labels would hide the map.
MOST_LABELS = 250

_ANGLES = np.radians(np.arange(0, 360, 15))
_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
# Gaps between a point and its label, in heights of a label, tried a batch at a time.
_RINGS = ((0, 0.5, 1, 1.5), (2, 2.6, 3.3, 4, 5), (6, 7, 8, 9.5, 11), tuple(range(13, 60, 2)))
_SWEEPS = 3
# Costs, in the same unit.
_THROUGH_LABEL, _THROUGH_POINT, _WRONG_POINT, _CROSSING, _LEADER = 5.0, 2.5, 2.0, 0.7, 0.5


class Placement(NamedTuple):
    """For each label: its centre, where its leader line ends, and whether it found room."""

    centres: Floats
    anchors: Floats
    leaders: NDArray[np.bool_]
    placed: NDArray[np.bool_]


def place(points: Floats, sizes: Floats, frame: tuple[float, float], radius: float) -> Placement:
    """Place labels of `sizes` (n, 2) for `points` (n, 2) of `radius`, from (0, 0) to `frame`."""
    board = _Board(points, sizes / 2, np.array(frame), radius)
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    crowding = np.exp(-distances / (3 * board.unit)).sum(axis=1)
    order = np.argsort(-crowding.round(6), kind="stable")
    for _ in range(_SWEEPS):
        moved = [board.move(int(i)) for i in order]
        if not any(moved):
            break
    return Placement(board.centres, board.anchors, board.leaders, board.placed)


class _Board:
    def __init__(self, points: Floats, halves: Floats, frame: Floats, radius: float) -> None:
        self.points, self.halves, self.frame, self.radius = points, halves, frame, radius
        self.unit = 2 * float(np.median(halves[:, 1]))
        self.centres, self.anchors = points.copy(), points.copy()
        self.leaders = np.zeros(len(points), dtype=bool)
        self.placed = np.zeros(len(points), dtype=bool)

    def move(self, i: int) -> bool:
        """Put label `i` on its cheapest free spot, and tell whether that is a new one."""
        before = self.centres[i].copy()
        self.placed[i] = self.leaders[i] = False
        best = np.inf
        for rings in _RINGS:
            if best <= rings[0]:
                break
            gaps = np.repeat(rings, len(_DIRECTIONS))
            directions = np.tile(_DIRECTIONS, (len(rings), 1))
            anchors = self.points[i] + directions * (self.radius + gaps * self.unit)[:, None]
            # The label touches its anchor with the side or corner that faces the point.
            facing = directions / np.abs(directions).max(axis=1, keepdims=True)
            centres = anchors + facing * self.halves[i]
            free = self._free(i, centres)[:48]
            if not free.size:
                continue
            costs = self._costs(i, centres[free], anchors[free], gaps[free])
            costs += 0.1 * np.abs(directions[free]).min(axis=1) - 0.02 * directions[free, 0]
            if costs.min() < best:
                best, spot = costs.min(), free[costs.round(6).argmin()]
                chosen = centres[spot], anchors[spot], gaps[spot] > 0
        if np.isfinite(best):
            self.centres[i], self.anchors[i], self.leaders[i] = chosen
            self.placed[i] = True
        return not np.array_equal(before, self.centres[i])

    def _free(self, i: int, centres: Floats) -> NDArray[np.intp]:
        half = self.halves[i]
        inside = np.flatnonzero(((centres >= half) & (centres <= self.frame - half)).all(axis=1))
        others = np.delete(self.points, i, axis=0)
        obstacles = np.vstack([self.centres[self.placed], others])
        reach = half + np.vstack([self.halves[self.placed], np.full_like(others, self.radius)])
        return inside[~_near(centres[inside], obstacles, reach).any(axis=1)]

    def _costs(self, i: int, centres: Floats, anchors: Floats, gaps: Floats) -> Floats:
        point, half, led = self.points[i], self.halves[i], gaps > 0
        starts, ends = self.points[self.leaders], self.anchors[self.leaders]
        labels, halves = self.centres[self.placed], self.halves[self.placed]
        others = np.delete(self.points, i, axis=0)
        beside = _near(centres, others, half[None] + self.radius + 0.3 * self.unit).any(axis=1)
        through = _pierces(point, anchors[:, None], labels, halves).sum(axis=1)
        under = _pierces(starts, ends, centres[:, None], half).sum(axis=1)
        # A line that passes under another point seems to end there.
        apart = others[np.abs(others - point).max(axis=1) > self.radius]
        hidden = _pierces(point, anchors[:, None], apart, np.full(2, 0.7 * self.radius)).any(axis=1)
        crossings = _crosses(point, anchors[:, None], starts, ends).sum(axis=1)
        costs: Floats = (
            gaps
            + _THROUGH_LABEL * (through + under)
            + _WRONG_POINT * beside * np.where(led, 0.25, 1)
            + (_LEADER + _CROSSING * crossings + _THROUGH_POINT * hidden) * led
        )
        return costs


def _near(centres: Floats, obstacles: Floats, reach: Floats) -> NDArray[np.bool_]:
    near: NDArray[np.bool_] = np.abs(centres[:, :1] - obstacles[:, 0]) < reach[:, 0]
    near &= np.abs(centres[:, 1:] - obstacles[:, 1]) < reach[:, 1]
    return near


def _cross(a: Floats, b: Floats) -> Floats:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def _pierces(start: Floats, end: Floats, centre: Floats, half: Floats) -> NDArray[np.bool_]:
    """Tell whether segments meet boxes: they do unless x, y or the segment's normal parts them."""
    along, offset = (end - start) / 2, (start + end) / 2 - centre
    reach, gap = np.abs(along), np.abs(offset)
    return (
        (gap[..., 0] < half[..., 0] + reach[..., 0])
        & (gap[..., 1] < half[..., 1] + reach[..., 1])
        & (
            np.abs(_cross(along, offset))
            < half[..., 0] * reach[..., 1] + half[..., 1] * reach[..., 0]
        )
    )


def _crosses(a: Floats, b: Floats, c: Floats, d: Floats) -> NDArray[np.bool_]:
    """Tell whether the segments ab and cd cross."""
    return (_cross(b - a, c - a) * _cross(b - a, d - a) < 0) & (
        _cross(d - c, a - c) * _cross(d - c, b - c) < 0
    )

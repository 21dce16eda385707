"""report.html: one page that holds its own data, styles and scripts.

Users' text reaches the page only as JSON, which the scripts turn into text nodes.
"""

import base64
import hashlib
from collections import defaultdict
from importlib import resources
from string import Template

import msgspec
import numpy as np

from svcca._base.words import printable
from svcca._showing.findings import Findings
from svcca._showing.layout import styles
from svcca._showing.presentation import Presentation
from svcca._showing.report.blocks import Json, as_data

_SCRIPTS = ("dom.js", "map.js", "heatmap.js", "curves.js", "tree.js", "page.js")
# Beyond this, every second view is left out, as often as it takes.
_MOST_BYTES_OF_VIEWS = 10_000_000


class Report:
    """Gathers findings into a page, whose `menu` of views starts at the one named `first`."""

    def __init__(self, presentation: Presentation, menu: str, first: str) -> None:
        self._presentation, self._menu, self._first = presentation, menu, first
        self._opening: dict[str, list[Json]] = defaultdict(list)
        self._closing: dict[str, list[Json]] = defaultdict(list)
        self._views: dict[str, dict[str, bytes]] = defaultdict(dict)
        self._numbers: dict[str, int] = {}
        self._stride = 1

    def add(self, measure: str, found: Findings) -> None:
        """Take in one measure's sections, or under "" those that hold for all."""
        self._opening[measure] += as_data(found.opening)
        self._closing[measure] += as_data(found.closing)
        for name, sections in found.views.items():
            self._numbers.setdefault(name, len(self._numbers))
            if self._is_kept(name):
                self._views[name][measure] = _json(as_data(sections))
            while len(self._views) > 2 and self._weight() > _MOST_BYTES_OF_VIEWS:
                self._stride *= 2
                for dropped in [name for name in self._views if not self._is_kept(name)]:
                    del self._views[dropped]

    def _is_kept(self, view: str) -> bool:
        return view == self._first or self._numbers[view] % self._stride == 0

    def _weight(self) -> int:
        return sum(len(data) for view in self._views.values() for data in view.values())

    def page(self) -> bytes:
        """Return the file's contents."""
        assets = resources.files(__name__)
        script = "\n".join(assets.joinpath(name).read_text("utf-8") for name in _SCRIPTS)
        data: Json = {"format": "svcca-report", "version": 2, **_sets(self._presentation)}
        data |= {"menu": self._menu, "first": self._first, "viewsInAll": len(self._numbers)}
        data |= {"opening": self._opening, "closing": self._closing}
        data["views"] = [
            {"name": name, "sections": {m: msgspec.Raw(text) for m, text in view.items()}}
            for name, view in self._views.items()
        ]
        page = Template(assets.joinpath("page.html").read_text("utf-8")).substitute(
            style=assets.joinpath("page.css").read_text("utf-8"),
            data=_json(data).decode().replace("<", "\\u003c"),  # or a label could end the element
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
        return page.encode()


def _json(data: object) -> bytes:
    return msgspec.json.encode(data, enc_hook=lambda x: np.asarray(x).tolist())


def _sets(shown: Presentation) -> Json:
    """Return what is known of the sets, and their looks under each column that a menu offers."""

    def column(name: str) -> Json:
        values = shown.groups.values(name, shown.labels)
        codings = {
            "colors": styles.by_color(values),
            "colorsAlone": styles.by_color(values, shapes=True),
            "shapes": styles.by_shape(values),
        }
        looks = {k: {"keys": list(map(list, c.keys)), "rows": c.rows} for k, c in codings.items()}
        return {"name": name, "values": values, **looks}

    named = "name" in shown.groups.columns
    return {
        "outlines": styles.OUTLINES,
        "scale": styles.SCALE,
        "plain": styles.COLORS[0],
        "blank": styles.BLANK,
        "labels": shown.labels,
        "texts": [printable(label) for label in shown.labels],
        "names": shown.groups.values("name", shown.labels) if named else [],
        "color": shown.color,
        "marker": shown.marker,
        "columns": list(map(column, shown.offered)),
        "subsets": list(shown.subsets),
    }

"""report.html: one page that holds its own data, styles and scripts.

Users' text reaches the page only as JSON, which the scripts turn into text nodes.
"""

import base64
import hashlib
from importlib import resources
from string import Template

import numpy as np
import orjson

from svcca._base.words import printable
from svcca._showing.findings import Findings
from svcca._showing.layout import styles
from svcca._showing.presentation import Presentation
from svcca._showing.report.blocks import Json, as_data

_SCRIPTS = ("dom.js", "map.js", "heatmap.js", "curves.js", "page.js")


class Report:
    """Gathers findings into a page, whose `menu` of views starts at the one named `first`."""

    def __init__(self, presentation: Presentation, menu: str, first: str) -> None:
        self._presentation, self._menu, self._first = presentation, menu, first
        self._parts: dict[str, list[Json]] = {"opening": [], "views": [], "closing": []}

    def add(self, found: Findings) -> None:
        """Take in the sections."""
        self._parts["opening"] += as_data(found.opening)
        self._parts["views"] += [
            {"name": n, "sections": as_data(v)} for n, v in found.views.items()
        ]
        self._parts["closing"] += as_data(found.closing)

    def page(self) -> bytes:
        """Return the file's contents."""
        assets = resources.files(__name__)
        script = "\n".join(assets.joinpath(name).read_text("utf-8") for name in _SCRIPTS)
        data = {"format": "svcca-report", "version": 2, "menu": self._menu, "first": self._first}
        text = orjson.dumps(data | _sets(self._presentation) | self._parts, np.ndarray.tolist)
        page = Template(assets.joinpath("page.html").read_text("utf-8")).substitute(
            style=assets.joinpath("page.css").read_text("utf-8"),
            data=text.decode().replace("<", "\\u003c"),  # or a label could end the element
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
        return page.encode()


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
        "columns": list(map(column, shown.columns)),
        "subsets": list(shown.subsets),
    }

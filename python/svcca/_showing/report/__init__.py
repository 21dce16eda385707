"""report.html: one page that holds its own data, styles and scripts.

Users' text reaches the page only as JSON, which the scripts turn into text nodes.
"""

import base64
import hashlib
import json
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from string import Template

from svcca._base.files import atomic_write
from svcca._reading.groups import Groups
from svcca._showing.report.data import gather
from svcca._showing.summary import Summary

_SCRIPTS = ("dom.js", "map.js", "heatmap.js", "layers.js", "page.js")


def write_report(path: Path, layers: Mapping[str, Summary], groups: Groups) -> None:
    """Write the page for some layers, or for a lone layer with the name ""."""
    assets = resources.files(__name__)
    script = "\n".join(assets.joinpath(name).read_text("utf-8") for name in _SCRIPTS)
    data = json.dumps(gather(layers, groups), separators=(",", ":"), allow_nan=False)
    page = Template(assets.joinpath("page.html").read_text("utf-8")).substitute(
        style=assets.joinpath("page.css").read_text("utf-8"),
        data=data.replace("<", "\\u003c"),  # or "</script>" in a label would end the element
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    with atomic_write(path) as file:
        file.write(page.encode())

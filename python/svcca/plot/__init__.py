"""Figures of similarity matrices. Each function draws on an ``ax`` and returns it.

This needs matplotlib, which the ``plot`` extra brings.
"""

from svcca._base.extras import require

require("matplotlib", extra="plot", purpose="drawing figures")

from svcca.plot._curves import curves, layer_scores  # noqa: E402
from svcca.plot._heatmap import heatmap  # noqa: E402
from svcca.plot._map import layer_maps, similarity_map  # noqa: E402
from svcca.plot._tree import tree  # noqa: E402

__all__ = ["curves", "heatmap", "layer_maps", "layer_scores", "similarity_map", "tree"]

"""A new figure, for a caller who gave no axes."""

from matplotlib.axes import Axes


def new_axes(size: tuple[float, float], panels: int = 1) -> list[Axes]:
    """Return axes side by side, in a figure of pyplot's."""
    from matplotlib import pyplot

    figure = pyplot.figure(figsize=size, layout="constrained")
    return [figure.add_subplot(1, panels, panel + 1) for panel in range(panels)]

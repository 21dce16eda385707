"""The score that unrelated data would get."""

import numpy as np
from numpy.typing import ArrayLike

from svcca._arrays import Floats


def chance_level(n_samples: int, rank_x: ArrayLike, rank_y: ArrayLike) -> Floats:
    """Return the expected score of unrelated sets, by Wachter's limiting law."""
    low = np.minimum(rank_x, rank_y)[..., None] / (n_samples - 1)
    high = np.maximum(rank_x, rank_y)[..., None] / (n_samples - 1)
    angle = (np.arange(256) + 0.5) * np.pi / 256
    middle = low * (1 - high) + high * (1 - low)
    radius = 2 * np.sqrt(low * high * (1 - low) * (1 - high))
    square = middle + radius * np.cos(angle)
    density = (radius * np.sin(angle)) ** 2 / (2 * low * square * (1 - square) + 1e-300)
    forced = np.maximum(low + high - 1, 0) / low
    return np.asarray((np.sqrt(square) * density + forced).mean(axis=-1))


def adjust(score: ArrayLike, chance: ArrayLike) -> Floats:
    """Return (score - chance) / (1 - chance), or 0 where chance alone gives 1."""
    room = 1 - np.asarray(chance, dtype=np.float64)
    gain = np.subtract(score, chance, dtype=np.float64)
    return np.divide(gain, room, out=np.zeros_like(gain), where=room > 0)

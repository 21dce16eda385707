"""The benchmark's inputs: synthetic sets with the spectrum and correlations of real layers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating]


def synthetic_sets(
    count: int, samples: int, features: int, *, seed: int = 0
) -> Iterator[NDArray[np.float32]]:
    """Yield float32 sets that keep about 70% of their width at 99% of variance.

    Real layers keep 55 to 90%, with correlations spread from 1 to near 0. Sets that were any
    easier would flatter the benchmark.
    """
    rng = np.random.default_rng(seed)
    column = np.arange(features)
    share = np.linspace(0.95, 0.1, features)
    scale = (column + 3) ** -0.4 * np.exp(-1.45 * column / features)
    common = rng.standard_normal((samples, features), np.float32) * np.float32(share * scale)
    own = np.float32(np.sqrt(1 - share**2) * scale)
    for _ in range(count):
        x = common + own * rng.standard_normal((samples, features), np.float32)
        yield _rotate(x, rng) + rng.standard_normal(features, np.float32)


def _rotate(x: NDArray[np.float32], rng: np.random.Generator) -> NDArray[np.float32]:
    # A rotation of 20,000 features would take longer to make than the benchmark to run, so the
    # features of a wide set are shuffled, and rotated in groups.
    group = min(x.shape[1], 1024 if x.shape[1] <= 1024 else 250)
    rotation = np.linalg.qr(rng.standard_normal((group, group), np.float32))[0]
    if group == x.shape[1]:
        return x @ rotation
    x = x.take(rng.permutation(x.shape[1]), axis=1)
    for first in range(0, x.shape[1] - group + 1, group):
        x[:, first : first + group] = x[:, first : first + group] @ rotation
    return x


@dataclass(frozen=True)
class Workload:
    count: int
    samples: int
    features: int
    rank: int | None = None

    def sets(self) -> Iterator[NDArray[np.float32]]:
        return synthetic_sets(self.count, self.samples, self.features)


WORKLOADS = {
    "paper": Workload(103, 3000, 1024),
    "layers": Workload(13, 2000, 768),
    "llm": Workload(6, 6000, 2048),
    "large llm": Workload(4, 8192, 4096),
    "base": Workload(48, 2000, 768),
    "small": Workload(500, 1000, 64),
    "tall": Workload(12, 200_000, 64),
    "wide": Workload(24, 500, 20_000, rank=50),
}

CKA_WORKLOADS = {
    "two models": Workload(26, 2000, 768),
    "wide": Workload(6, 2000, 4096),
    "many layers": Workload(24, 4000, 512),
    "tokens": Workload(6, 30_000, 768),
    "one pair": Workload(2, 3000, 1024),
    "one batch": Workload(2, 256, 768),
}


def _related(count: int, samples: int, features: int) -> Iterator[NDArray[np.float32]]:
    rng = np.random.default_rng(0)
    common = 0.8 * rng.standard_normal((samples, features), np.float32)
    return (common + 0.6 * rng.standard_normal(common.shape, np.float32) for _ in range(count))


def _with_spectrum(spectrum: Callable[[Array], Array]) -> Callable[..., list[Array]]:
    def make(count: int, samples: int, features: int) -> list[Array]:
        rng, scale = np.random.default_rng(1), np.float32(spectrum(np.arange(1.0, features + 1)))
        return [_rotate(x * scale, rng) for x in _related(count, samples, features)]

    return make


# Inputs on which integer products are too coarse: the measure, and a maker of sets of some shape.
AWKWARD = {
    "steep spectrum": ("procrustes", _with_spectrum(lambda i: i**-1.25)),
    "half rank": ("procrustes", _with_spectrum(lambda i: i**-0.4 * (i <= len(i) / 2))),
    "sparse ReLU": ("cca", lambda *shape: [np.maximum(x - 3, 0) for x in _related(*shape)]),
}

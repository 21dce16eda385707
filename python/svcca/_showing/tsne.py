"""From scores to a map that keeps near sets near: t-SNE (van der Maaten and Hinton, 2008)."""

import numpy as np
import threadpoolctl

from svcca._base.arrays import Floats
from svcca._base.runtime import run

_MOST_EXACT, _MOST_PERPLEXITY, _EXAGGERATION, _STEPS = 300, 30, 4, 500


def tsne(scores: Floats, n_components: int) -> Floats:
    """Embed symmetric scores, which are overwritten. Their offset and their scale do not matter.

    The descent makes much of a last bit, so it has a fixed start and one thread.
    """
    from sklearn.manifold import TSNE

    n = len(scores)
    np.fill_diagonal(scores, scores[0, 1])
    low, high = scores.min(), scores.max()
    np.fill_diagonal(scores, high)
    scores -= low
    scores /= high - low or 1
    # These are squared again, so that a set's pull on another grows as exp(β × score).
    distances = np.sqrt(np.maximum(1 - scores, 0), dtype=np.float32)
    np.fill_diagonal(distances, 0)

    model = TSNE(
        n_components,
        perplexity=min(n**0.5, _MOST_PERPLEXITY),
        early_exaggeration=_EXAGGERATION,
        learning_rate=n / (4 * _EXAGGERATION),  # the default, 50 or more, scatters a few sets
        max_iter=_STEPS,
        metric="precomputed",
        method="exact" if n <= _MOST_EXACT or n_components > 3 else "barnes_hut",
        random_state=0,
    )

    def descend(_: object) -> Floats:
        model.set_params(init=1e-4 * _classical_scaling(scores, n_components))
        with threadpoolctl.threadpool_limits(1, "openmp"):
            return np.asarray(model.fit_transform(distances), np.float64)

    return run(descend, cost=0)  # as small work: in this thread, with BLAS held to one


def _classical_scaling(scores: Floats, n_components: int) -> Floats:
    """Return coordinates of unit variance, each with its largest entry positive."""
    from scipy.linalg import eigh

    n = len(scores)
    scores -= scores.mean(axis=0)
    scores -= scores.mean(axis=1)[:, None]
    points = eigh(scores.T, subset_by_index=(n - n_components, n - 1), overwrite_a=True)[1][:, ::-1]
    signs = np.sign(points[np.abs(points).argmax(axis=0), range(n_components)])
    return np.asarray(n**0.5 * signs * points)

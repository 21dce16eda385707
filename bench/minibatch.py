"""MinibatchCKA over the flattened blocks of ResNet-18: its memory, and its error.

The images are random crops of scikit-learn's two photographs. Several streams are run, so that
the spread of their results shows the sampling error. The model is downloaded on first use.
"""

import argparse

import numpy as np
import psutil
import torch
from sklearn.datasets import load_sample_images
from transformers import AutoModel

import svcca


def crops(count: int, side: int) -> torch.Tensor:
    rng, photographs = np.random.default_rng(0), load_sample_images().images
    corners = rng.integers(0, np.subtract(photographs[0].shape[:2], side), (count, 2))
    cut = [photographs[i % 2][y : y + side, x : x + side] for i, (y, x) in enumerate(corners)]
    return torch.tensor(np.stack(cut)).permute(0, 3, 1, 2) / 64 - 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=640)
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--side", type=int, default=64)
    args = parser.parse_args()
    model, images = AutoModel.from_pretrained("microsoft/resnet-18"), crops(args.images, args.side)
    options = {"layers": "encoder.stages.?.layers.?", "pool": "flatten"}

    cka, resident = svcca.MinibatchCKA(), []
    with torch.no_grad(), svcca.record(model.eval(), **options) as recording:
        for batch in images[torch.randperm(len(images), generator=torch.manual_seed(0))].split(
            args.batch
        ):
            model(batch)
            cka.update(recording.pop())
            resident.append(psutil.Process().memory_info().rss / 1e6)
    print("MB resident after each batch:", *(f"{size:.0f}" for size in resident))

    with torch.no_grad(), svcca.record(model, **options) as recording:
        for batch in images.split(args.batch):
            model(batch)
    sets, rng = dict(recording), np.random.default_rng(0)
    whole = svcca.similarity_matrix(sets, measure="cka_debiased", progress=False).values
    others = []
    for _ in range(10):
        again = svcca.MinibatchCKA()
        for rows in np.array_split(rng.permutation(len(images)), len(resident)):
            again.update({name: x[rows] for name, x in sets.items()})
        others.append(again.result().values)
    pairs = np.triu_indices(len(sets), 1)
    gaps, error = np.abs(cka.result().values - whole)[pairs], np.std(others, 0, ddof=1)[pairs]
    print(f"{len(sets)} blocks, {sum(x.nbytes for x in sets.values()) / 1e6:.0f} MB if kept")
    print(f"from cka_debiased by at most {gaps.max():.4f}, or {(gaps / error).max():.1f} errors")


if __name__ == "__main__":
    main()

"""Mean pooling on the model's own device, so that only (batch, channels) leaves it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import torch


def pool(hidden: torch.Tensor, mask: torch.Tensor | None = None) -> NDArray[np.floating]:
    """Average (batch, time, channels) over the times where the boolean (batch, time) mask holds.

    Sums are taken in float32 at least, since float16 overflows, and padding may hold NaN.
    """
    import torch

    hidden = hidden.detach()
    dtype = torch.float64 if hidden.dtype == torch.float64 else torch.float32
    if mask is None:
        return hidden.mean(1, dtype=dtype).cpu().numpy()
    mask = mask.to(hidden.device).unsqueeze(2)
    return (torch.where(mask, hidden, 0).sum(1, dtype=dtype) / mask.sum(1)).cpu().numpy()

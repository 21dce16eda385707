"""Warnings that point at the caller's line, not at ours."""

import contextlib
import inspect
import os
import warnings
from pathlib import Path

# contextlib stands between a `with` statement and our code.
_OURS = f"{Path(__file__).parents[1]}{os.sep}", contextlib.__file__


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn the first caller outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_code.co_filename.startswith(_OURS):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)

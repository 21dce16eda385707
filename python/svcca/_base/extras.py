"""Importing optional dependencies."""

import importlib
from types import ModuleType


def require(module: str, *, extra: str, purpose: str) -> ModuleType:
    """Import `module`, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{purpose} needs {error.name or module}; "
            f'install it with: pip install "svcca[{extra}]"',
            name=error.name,
        ) from None

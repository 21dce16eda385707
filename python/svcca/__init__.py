"""How alike are two neural representations? SVCCA and its neighbours, fast."""

from svcca import datasets
from svcca._extract.recorder import record
from svcca._extract.run import extract

__all__ = ["datasets", "extract", "record"]

"""Hugging Face's .safetensors files."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from svcca._base.extras import require
from svcca._base.words import natural
from svcca._reading.formats import Entry

_NARROW = {"BF16": "bfloat16", "F8_E4M3": "float8_e4m3", "F8_E5M2": "float8_e5m2"}


def entries(path: Path) -> Iterator[Entry]:
    """Read the header."""
    found = []
    with _open(path, "numpy") as file:
        # The library has checked that the tensors fill the end of the file, without a gap.
        offset = path.stat().st_size
        for name in reversed(file.offset_keys()):
            tensor = file.get_slice(name)
            shape, code = tuple(tensor.get_shape()), tensor.get_dtype()
            kind, bits = re.findall(r"([A-Z]+)(\d*)", code)[0]
            offset -= math.prod(shape) * int(bits or 8) // 8
            if code in _NARROW:
                start = offset if code == "BF16" else None
                found.append(Entry(name, shape, np.dtype("f4"), _NARROW[code], start))
            elif re.fullmatch(r"BOOL|[FIU](8|16|32|64)", code):
                dtype = np.dtype(f"<{kind[0].lower()}{int(bits or 8) // 8}")
                found.append(Entry(name, shape, dtype, offset=offset))
            else:
                found.append(Entry(name))
    yield from sorted(found, key=lambda entry: natural(entry.name))


def load(path: Path, entry: Entry) -> Any:
    """Read a tensor of 8-bit floats, which only PyTorch can widen."""
    require("torch", extra="hf", purpose=f"reading {entry.stored} from {path}")
    with _open(path, "pt") as file:
        return file.get_tensor(entry.name)


def _open(path: Path, framework: str) -> Any:
    library = require("safetensors", extra="files", purpose=f"reading {path}")
    return library.safe_open(path, framework)

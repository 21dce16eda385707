"""Reading text files as people really save them."""

import math
from pathlib import Path

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
# Nearly any bytes decode as these, but real text in them has a NUL in each space and line end.
_UNMARKED = ["utf_16_le", "utf_16_be"]


def read_text(path: Path, *, cp1252: bool = False) -> str:
    r"""Decode Unicode text, drop the byte-order mark, and turn CRLF and CR into \n.

    Split the result with ``split("\n")``: `str.splitlines` also breaks at U+2028 and form feeds.
    Excel's `cp1252` cannot be told from other code pages, so it is refused unless asked for.
    """
    from charset_normalizer import from_bytes

    data = path.read_bytes()
    # No text is too odd to be UTF-8, unless it has NULs.
    encodings, oddest = (_ENCODINGS + _UNMARKED, 1) if b"\0" in data else (_ENCODINGS, math.inf)
    fits = from_bytes(data, threshold=oddest, cp_isolation=encodings, preemptive_behaviour=False)
    found = min(fits, key=lambda fit: fit.encoding != "utf_8", default=None)  # the best comes first
    if found is None or (found.encoding == "cp1252" and not cp1252):
        line = data.decode(errors="replace").partition("\ufffd")[0].count("\n") + 1
        raise ValueError(f"{path} is not UTF-8 text (line {line}); save it as UTF-8")
    text = str(found).lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise ValueError(f"{path} is not plain text: line {line} holds a NUL character")
    return text

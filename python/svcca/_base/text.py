"""Reading text files as people really save them."""

import codecs
from pathlib import Path

# UTF-32 comes first: its little-endian mark begins with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: Path) -> str:
    r"""Decode UTF-8, UTF-16 or UTF-32, drop the byte-order mark, and turn CRLF and CR into \n.

    Split the result with ``split("\n")``: `str.splitlines` also breaks at U+2028 and form feeds.
    Legacy code pages cannot be told apart, so they are refused rather than guessed.
    """
    data = path.read_bytes()
    encoding = _encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, errors="replace").count("\n") + 1
        raise ValueError(
            f"{path} is not {encoding.upper()} text (line {line}, byte "
            f"0x{data[error.start]:02x}); save it as UTF-8"
        ) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise ValueError(f"{path} is not plain text: line {line} holds a NUL character")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    if b"\0" not in data or len(data) % 2:
        return "utf-8"
    # Unmarked UTF-16: in any script, spaces and line ends show the byte order.
    units = memoryview(data).cast("H").tolist()
    little, big = (
        sum(units.count(unit) for unit in memoryview(" \n\t,".encode(name)).cast("H"))
        for name in ("utf-16-le", "utf-16-be")
    )
    # In UTF-8 with a stray NUL, nearly all of those bytes have no NUL beside them.
    if little == big or (2 * data.count(0) < sum(map(data.count, b" \n\t,")) and _is_utf8(data)):
        return "utf-8"
    return "utf-16-le" if little > big else "utf-16-be"


def _is_utf8(data: bytes) -> bool:
    return data.decode(errors="ignore").encode() == data

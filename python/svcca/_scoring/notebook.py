"""Scores as an HTML table, for notebooks."""

import html
from collections.abc import Callable, Sequence

_MOST_SHOWN = 24


def html_table(
    caption: str,
    rows: Sequence[object],
    columns: Sequence[object],
    cell: Callable[[int, int], object],
) -> str:
    """Return a table of ``cell(row, column)``, with the middle of a long side left out."""

    def shown(labels: Sequence[object]) -> list[int | None]:
        count, end = len(labels), _MOST_SHOWN // 2
        whole = count <= _MOST_SHOWN
        return [*range(count)] if whole else [*range(end), None, *range(count - end, count)]

    def head(labels: Sequence[object], i: int | None) -> str:
        return f"<th>{'…' if i is None else html.escape(str(labels[i]))}</th>"

    def number(i: int | None, j: int | None) -> str:
        value = "…" if i is None or j is None else cell(i, j)
        return f"<td>{value:.3f}</td>" if isinstance(value, float) else f"<td>{value}</td>"

    top = "".join(head(columns, j) for j in shown(columns))
    body = "".join(
        f"<tr>{head(rows, i)}{''.join(number(i, j) for j in shown(columns))}</tr>"
        for i in shown(rows)
    )
    return (
        f"<table><caption>{html.escape(caption)}</caption>"
        f"<thead><tr><th></th>{top}</tr></thead><tbody>{body}</tbody></table>"
    )

"""What a comparison prints."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from svcca._base.words import columns_wide, printable
from svcca._judging.explain import Explained
from svcca._reading.groups import Groups
from svcca._showing.layout.order import stacks
from svcca._showing.summary import Summary

_NEIGHBOURS = 3


def show(summaries: Mapping[str, Summary], groups: Groups, output: Path | None) -> None:
    """Print the neighbours at the top of each stack of layers, then the overall figures."""
    for stack in stacks(summaries).values():
        top = list(stack)[-1]
        _show_neighbours(top, summaries[top], groups)
    if "" in summaries:
        _show_overall(summaries[""])
    else:
        _show_layers(summaries)
    if output is not None:
        print(f"\nResults are in {output}; open {output / 'report.html'} in a browser.")


def _show_neighbours(layer: str, summary: Summary, groups: Groups) -> None:
    scores, chance = summary.shown, None if summary.adjusted else summary.raw.chance
    where = f" at {printable(layer)}" if layer else ""
    print(
        f"Nearest neighbours{where}, by {scores.title}{'' if chance is None else ' (chance level)'}"
    )
    named = ["name"] * ("name" in groups.columns)
    count = min(_NEIGHBOURS, len(scores.labels) - 1)
    rows = [["set", *named, "rank", *(text for i in range(count) for text in (f"#{i + 1}", ""))]]
    for i, nearest in enumerate(summary.neighbours(count)):
        label = scores.labels[i]
        row = [label, *(groups.columns[c].get(label, "") for c in named)]
        row.append(str(summary.matrix.ranks[i]))
        for j in nearest:
            level = "" if chance is None else f" ({chance[i, j]:.3f})"
            row += [scores.labels[j], f"{scores.values[i, j]:.3f}{level}"]
        rows.append(row)
    _print_table(rows)
    print()


def _show_overall(summary: Summary) -> None:
    means = summary.means
    print(
        f"{len(summary.raw.labels):,} sets of {summary.matrix.n_samples:,} samples. "
        f"The mean {summary.raw.title} is {means['score']:.3f}."
    )
    if "chance" in means:
        print(
            f"Unrelated data would score {means['chance']:.3f}; "
            f"adjusted for that, the mean is {means['adjusted']:.3f}."
        )
    for column, figures in summary.explained.items():
        if figures.r2 is not None:
            print(
                f"Same {printable(column)}: {figures.within:.3f} against {figures.between:.3f} "
                f"(partial R² {_figure(figures.partial_r2)}); "
                f"{figures.neighbours:.0%} of nearest neighbours share it."
            )


def _show_layers(summaries: Mapping[str, Summary]) -> None:
    first = next(iter(summaries.values()))
    columns = list(dict.fromkeys(c for summary in summaries.values() for c in summary.explained))
    rows = [["layer", "sets", "ranks", *first.means, *columns]]
    for name, summary in summaries.items():
        ranks = summary.matrix.ranks
        shares = (summary.explained.get(column, Explained()).partial_r2 for column in columns)
        figures = map(_figure, (*summary.means.values(), *shares))
        rows.append([name, str(len(ranks)), f"{ranks.min()}-{ranks.max()}", *figures])
    also = ", and each grouping's partial R²" if columns else ""
    print(f"Mean {first.raw.title} at each layer{also}")
    _print_table(rows)


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def _print_table(rows: Sequence[Sequence[str]]) -> None:
    cells = [[printable(cell, None) for cell in row] for row in rows]
    widths = [max(map(columns_wide, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (c + " " * (w - columns_wide(c)) for c, w in zip(row, widths, strict=True))
        print("  ".join(padded).rstrip())

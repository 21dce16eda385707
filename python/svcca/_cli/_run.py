"""What `compare` and `demo` share: score each layer, write the results, and print them."""

import argparse
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

import svcca._core as _core
from svcca._base.words import printable
from svcca._cli import _outputs, _terminal
from svcca._reading.array_files import File
from svcca._reading.groups import Groups
from svcca._scoring.similarity import similarity_matrix
from svcca._showing.report import write_report
from svcca._showing.summary import Summary, summarise

Sets = Mapping[str, NDArray[Any] | File]


def run_study(
    layers: Mapping[str, Sets],
    groups: Groups,
    args: argparse.Namespace,
    *,
    memory: float | None = None,
    checkpoint: Path | None = None,
    executor: Any = None,
) -> None:
    """Work through the layers, one in memory at a time. A lone layer has the name ""."""
    if args.adjusted and _core.find_measure(args.measure).chance == "unknown":
        raise ValueError(f"--adjusted needs a chance level, and none is known for {args.measure}")
    for column in filter(None, (args.color_by, args.marker_by)):
        groups.find(column)
    drawing = args.output is not None and _outputs.can_draw()
    if args.output is not None:
        _check_writable(args.output)

    summaries: dict[str, Summary] = {}
    for number, name in enumerate(layers, 1):
        if name and sys.stderr.isatty():
            print(f"{printable(name)} ({number} of {len(layers)})", file=sys.stderr)
        try:
            matrix = similarity_matrix(
                layers[name],
                measure=args.measure,
                variance=args.variance,
                rank=args.rank,
                precision=args.precision,
                n_threads=args.threads,
                memory=memory,
                checkpoint=checkpoint and checkpoint / name,
                executor=executor,
            )
            summary = summarise(matrix, groups, args.adjusted, args.color_by, args.marker_by, name)
        except ValueError as error:
            raise ValueError(f"{name}: {error}" if name else str(error)) from error
        if args.output is not None:
            record = _outputs.describe(summary, layers[name], args)
            _outputs.write_layer(args.output / name, summary, record, groups, drawing=drawing)
        summaries[name] = summary

    # Files come first, so that a reader who closes the pipe early loses nothing.
    if args.output is not None:
        _outputs.write_overview(args.output, summaries, drawing=drawing)
        write_report(args.output / "report.html", summaries, groups)
    _terminal.show(summaries, groups, args.output)


def _check_writable(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        reason = "it is a file" if folder.is_file() else error.strerror
        raise OSError(f"cannot write into the folder {folder}: {reason}") from None

"""What `compare` and `demo` share: score each layer, write the results, and print them."""

import argparse
import dataclasses
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

import svcca._core as _core
from svcca._base.files import atomic_write
from svcca._base.words import printable
from svcca._cli import _outputs, _terminal
from svcca._judging.square_matrix import as_scores
from svcca._reading.array_files import File
from svcca._reading.groups import Groups
from svcca._scoring.similarity import similarity_matrix
from svcca._showing.findings import Findings, Table
from svcca._showing.forms import sets
from svcca._showing.presentation import Presentation
from svcca._showing.report import Report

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
    labels = list(dict.fromkeys(label for layer in layers.values() for label in layer))
    presentation = Presentation(labels, groups, args.color_by, args.marker_by)
    form = sets.Sets(presentation, list(layers))
    report = Report(presentation, form.menu, form.first)
    printed: list[str | Table] = []
    drawing = args.output is not None and _outputs.can_draw()
    if args.output is not None:
        _check_writable(args.output)

    def keep(name: str, found: Findings) -> None:
        printed.extend(found.printed)
        if args.output is not None:
            _outputs.write_files(args.output / name, found, presentation.dress, drawing=drawing)
            report.add(found)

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
        except ValueError as error:
            raise ValueError(f"{name}: {error}" if name else str(error)) from error
        scores = as_scores(matrix, chance=True)
        if args.adjusted:
            scores = dataclasses.replace(as_scores(matrix.adjusted), raw=scores)
        if args.output is not None:
            _outputs.write_record(args.output / name, matrix, layers[name], args)
        keep(name, form.add(name, scores, matrix.ranks.tolist(), matrix.n_samples))
    keep("", form.overall())

    # Files come first, so that a reader who closes the pipe early loses nothing.
    if args.output is not None:
        with atomic_write(page := args.output / "report.html") as file:
            file.write(report.page())
        printed += ["", f"Results are in {args.output}; open {page} in a browser."]
    _terminal.show(printed)


def _check_writable(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        reason = "it is a file" if folder.is_file() else error.strerror
        raise OSError(f"cannot write into the folder {folder}: {reason}") from None

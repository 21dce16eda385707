"""Score every pair of sets, and print each set's nearest neighbours.

A set is an array of shape (samples, features), with the same samples in the
same order as every other set. Given a folder of layer folders, such as
`svcca extract` writes, each layer is compared by itself.
"""

import argparse
import contextlib
from pathlib import Path
from typing import Any

from svcca._base.extras import require
from svcca._base.sizes import parse_size
from svcca._cli._options import add_study_arguments
from svcca._cli._run import run_study
from svcca._reading.groups import as_groups
from svcca._reading.sources import find_layers, within_one_run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument(
        "paths",
        nargs="+",
        type=Path,
        metavar="PATH",
        help="a .npy or .npz file, a folder of them, or a folder of such folders",
    )
    parser.add_argument(
        "-o", "--output", type=Path, metavar="DIR", help="folder for tables, figures and report"
    )
    parser.add_argument(
        "--groups",
        type=Path,
        metavar="TABLE",
        help="CSV or TSV with a column of labels and columns such as family and script",
    )
    add_study_arguments(parser)

    large = parser.add_argument_group("large studies")
    large.add_argument(
        "--memory",
        type=_size,
        metavar="SIZE",
        help="budget for the scores, such as 4GB (default: 80%% of what is available)",
    )
    large.add_argument(
        "--scheduler", metavar="ADDRESS", help="do the work on the Dask cluster at this address"
    )
    large.add_argument(
        "--no-checkpoint",
        action="store_true",
        help="do not keep finished work in DIR/checkpoint, from which the same command resumes",
    )


def run(args: argparse.Namespace) -> None:
    """Compare the sets."""
    layers = within_one_run(find_layers(args.paths))
    labels = list(dict.fromkeys(label for layer in layers.values() for label in layer))
    groups = as_groups(args.groups, labels)
    checkpoint = None if args.output is None or args.no_checkpoint else args.output / "checkpoint"
    with _connect(args.scheduler) as client:
        run_study(layers, groups, args, memory=args.memory, checkpoint=checkpoint, executor=client)


def _connect(address: str | None) -> contextlib.AbstractContextManager[Any]:
    if address is None:
        return contextlib.nullcontext()
    if not address.strip():  # as from a shell variable that was never set
        raise ValueError("--scheduler needs an address, such as tcp://HOST:8786")
    distributed = require("distributed", extra="dask", purpose="--scheduler")
    try:
        client: contextlib.AbstractContextManager[Any] = distributed.Client(address)
    except (OSError, ValueError) as error:
        raise OSError(f"cannot reach a Dask scheduler at {address!r}: {error}") from None
    return client


def _size(text: str) -> float:
    try:
        return parse_size(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"must be a size such as 4GB, not {text}") from None

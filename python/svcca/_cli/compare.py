"""Score every pair of sets, and print each set's nearest neighbours.

A set is an array of shape (samples, features), with the same samples in the
same order as every other set. Given a folder of layer folders, such as
`svcca extract` writes, each layer is compared by itself.
"""

import argparse
import functools
from pathlib import Path

from svcca._cli import _sources
from svcca._cli._options import add_study_arguments
from svcca._cli._study import Input, run_study
from svcca._groups import as_groups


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


def run(args: argparse.Namespace) -> None:
    """Compare the sets."""
    layers = _sources.find_layers(args.paths)
    labels = list(dict.fromkeys(label for layer in layers.values() for label in layer))
    inputs = {
        name: Input(
            functools.partial(_sources.load, layer),
            {label: source.path for label, source in layer.items()},
        )
        for name, layer in layers.items()
    }
    run_study(inputs, as_groups(args.groups, labels), args)

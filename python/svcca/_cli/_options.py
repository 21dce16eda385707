"""The flags that `compare` and `demo` share."""

import argparse

import svcca._core as _core
from svcca._reading.sets import DEFAULT_VARIANCE


def add_study_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags that decide the scores and how they are shown."""
    scores = parser.add_argument_group("scores")
    scores.add_argument(
        "--measure", choices=_core.measures(), default="svcca", help="default: %(default)s"
    )
    scores.add_argument(
        "--variance",
        type=_share,
        default=DEFAULT_VARIANCE,
        metavar="SHARE",
        help="share of each set's variance to keep (default: %(default)s)",
    )
    scores.add_argument(
        "--rank", type=_count, metavar="K", help="directions to keep, in place of --variance"
    )
    scores.add_argument(
        "--precision",
        choices=("auto", "fast", "exact"),
        default="auto",
        help="fast is within 1e-5 and exact within 1e-10; auto, the default, is fast when every "
        "set is float32 or narrower",
    )
    scores.add_argument("--threads", type=_count, metavar="N", help="default: every available core")

    shown = parser.add_argument_group("presentation")
    shown.add_argument(
        "--adjusted",
        action="store_true",
        help="use (score - chance) / (1 - chance) for neighbours, maps and figures",
    )
    shown.add_argument("--color-by", metavar="COLUMN", help="grouping that gives the colours")
    shown.add_argument("--marker-by", metavar="COLUMN", help="grouping that gives the shapes")


def _share(text: str) -> float:
    try:
        if 0 < float(text) <= 1:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"must be above 0 and at most 1, such as 0.99, not {text}")


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number from 1 up, not {text}")
    return int(text)

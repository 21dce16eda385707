"""The `svcca` command: parsing, messages and exit statuses.

Each module here whose name has no leading underscore is a command. It has
`add_arguments(parser)` and `run(args)`, and its docstring is its help. All are imported to build
the parser, so they leave heavy imports to `run`.
"""

import argparse
import contextlib
import importlib
import io
import os
import pkgutil
import re
import sys
import warnings
from collections.abc import Iterator, Sequence

from tqdm import tqdm

import svcca._startup as _startup
from svcca._version import __version__

_MISTAKES = (ValueError, OSError, ImportError, MemoryError)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # labels come in any script
    try:
        with _plain_warnings():
            args = _parser().parse_args(_joined(sys.argv[1:] if argv is None else argv))
            _startup.finish()
            args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes again at exit, and would complain of the same pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        _startup.interrupted()
    except _MISTAKES as error:
        print(f"svcca: error: {_describe(error)}", file=sys.stderr)
        return 2
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="svcca", description="Measure how alike neural representations are."
    )
    parser.add_argument("--version", action="version", version=f"svcca {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for found in pkgutil.iter_modules(__path__):
        if found.name.startswith("_"):
            continue
        module = importlib.import_module(f"{__name__}.{found.name}")
        text = module.__doc__ or ""
        command = commands.add_parser(
            found.name,
            help=text.partition("\n")[0],
            description=text,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,  # an abbreviation would break when a flag is added
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def _joined(words: Sequence[str]) -> list[str]:
    """Make one word of `--layers -1,0`: before Python 3.14, argparse takes -1,0 for a flag."""
    joined = list(words[:1])
    for word in words[1:]:
        if re.fullmatch(r"--[\w-]+", joined[-1]) and re.match(r"-\d+,", word):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        name = error.filename2 or error.filename
        return f"{name}: {error.strerror}" if name else error.strerror
    if isinstance(error, MemoryError) and not error.args:
        return "out of memory"
    return str(error) or type(error).__name__


@contextlib.contextmanager
def _plain_warnings() -> Iterator[None]:
    """Show each distinct warning once, as a line without a source location."""
    seen: set[str] = set()

    def show(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in seen:
            seen.add(str(message))
            tqdm.write(f"svcca: warning: {message}", file=sys.stderr)

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = show
        yield

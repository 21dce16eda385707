"""Turning a caller's `progress` option into something to report to."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import TypeAlias

Progress: TypeAlias = bool | Callable[[int, int], object] | None

_QUIET_SECONDS = 1.5


@contextlib.contextmanager
def reporter(
    progress: Progress, total: int, title: str, *, unit: str = "steps", initial: int = 0
) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with the count done so far, from `initial` on."""
    with contextlib.ExitStack() as stack:
        if callable(progress):
            show = progress
        elif progress is not None and not isinstance(progress, bool):
            raise TypeError(f"progress must be None, a bool or a callable, not {progress!r}")
        elif progress or (progress is None and _is_watched()):
            from tqdm.auto import tqdm

            delay = 0 if progress else _QUIET_SECONDS
            bar = stack.enter_context(
                tqdm(total=total, initial=initial, desc=title, delay=delay, unit=f" {unit}")
            )

            def show(done: int, _: int) -> object:
                return bar.update(done - bar.n)
        else:
            yield lambda done: None
            return

        last = -1

        def report(done: int) -> None:
            nonlocal last
            if done > last:
                last = done
                show(done, total)

        yield report


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())

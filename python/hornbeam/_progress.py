"""The progress bar of a long fit."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from hornbeam import _checks

SECONDS_BEFORE_BAR = 2.0


@contextmanager
def progress_bar(setting: Any, total: int, unit: str) -> Iterator[Callable[[int], None] | None]:
    """A function to call with the steps done, or None if nothing is to be shown."""
    if not (_is_watched() if setting is None else _checks.flag("progress", setting)):
        yield None
        return
    due = time.monotonic() + (SECONDS_BEFORE_BAR if setting is None else 0)
    bar = None

    with ExitStack() as stack:

        def report(done: int) -> None:
            nonlocal bar
            if bar is not None:
                bar.update(done - bar.n)
            elif time.monotonic() >= due:
                bar = stack.enter_context(_open_bar(total=total, initial=done, unit=unit))

        report(0)
        yield report
        if bar is not None:
            report(total)


def _open_bar(**options: Any) -> Any:
    # Imported late because most fits show no bar. The text bar works in notebooks without widgets.
    from tqdm import tqdm

    return tqdm(desc="Fitting", **options)


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())

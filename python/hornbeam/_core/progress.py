"""The progress bar of a long fit."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

from hornbeam._core import checks

SECONDS_BEFORE_BAR = 2.0


class _Bar(tqdm):  # type: ignore[type-arg]
    """The text bar, which works in notebooks without widgets."""

    # tqdm would otherwise keep a thread, which makes a later fork unsafe.
    monitor_interval = 0


@contextmanager
def progress_bar(setting: Any, total: int, unit: str) -> Iterator[Callable[[int], object] | None]:
    """A function to call with the steps done, or None if nothing is to be shown."""
    if not (_is_watched() if setting is None else checks.flag("progress", setting)):
        yield None
        return
    delay = SECONDS_BEFORE_BAR if setting is None else 0
    with _Bar(desc="Fitting", total=total, unit=unit, delay=delay, miniters=1) as bar:
        yield lambda done: bar.update(done - bar.n)
        bar.update(total - bar.n)


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())

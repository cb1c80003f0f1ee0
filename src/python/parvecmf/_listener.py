"""Receives the progress, notices and warnings of a native call."""

import logging
import sys
import time
import warnings
from typing import Any

from tqdm import tqdm

from .errors import DataWarning

# A shorter call shows no progress bar.
BAR_DELAY_SECONDS = 0.5


class Listener:
    """Progress goes to a bar, notices to the logger `parvecmf`, and warnings to `warnings` once the call has ended."""

    def __init__(self, shows_progress: bool) -> None:
        self._shows_progress = shows_progress
        self._started = time.monotonic()
        self._bar: tqdm[Any] | None = None
        self._warnings: list[str] = []

    def __enter__(self) -> "Listener":
        return self

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        self._close_bar()
        # Warnings are deferred, so that an "error" filter can neither abort a write nor mask its exception.
        for message in self._warnings:
            if error is None:
                warnings.warn(message, DataWarning, stacklevel=_find_caller_depth())
            else:
                logging.getLogger("parvecmf").warning(message)

    def show_progress(self, phase: str, completed_steps: int, steps: int) -> None:
        if not self._shows_progress or time.monotonic() - self._started < BAR_DELAY_SECONDS:
            return
        if self._bar is None or self._bar.desc != phase or completed_steps < self._bar.n:
            self._close_bar()
            self._bar = tqdm(desc=phase, total=steps or None, initial=completed_steps, unit="", leave=False, miniters=0)
        self._bar.update(completed_steps - self._bar.n)

    def log_notice(self, message: str) -> None:
        logging.getLogger("parvecmf").info(message)

    def queue_warning(self, message: str) -> None:
        self._warnings.append(message)

    def _close_bar(self) -> None:
        if self._bar is not None:
            self._bar.close()


def _find_caller_depth() -> int:
    depth = 1
    while sys._getframe(depth).f_globals.get("__package__") == __package__:
        depth += 1
    return depth

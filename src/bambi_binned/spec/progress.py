"""The progress bar."""

import sys
from time import monotonic
from typing import Self

from rich import progress
from rich.console import Console


def is_watched() -> bool:
    """Whether output goes to a terminal or a notebook, and not to a log."""
    return sys.stderr.isatty() or "ipykernel" in sys.modules


class Progress:
    """A context manager whose bar appears on the standard error after `delay` seconds."""

    def __init__(self, description: str, total: int, shown: bool = True, delay: float = 0.0):
        # As a terminal, because rich's bar for notebooks needs ipywidgets.
        console = Console(stderr=True, force_jupyter=False, force_terminal=is_watched())
        columns = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn()
        self._bar = progress.Progress(
            "{task.description}",
            *columns,
            console=console,
            redirect_stdout=False,
            disable=not shown,
        )
        self._task = self._bar.add_task(description, total=total)
        self._appears = monotonic() + delay

    def __enter__(self) -> Self:
        self.advance(0)
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def advance(self, steps: int = 1) -> None:
        self._bar.advance(self._task, steps)
        if monotonic() >= self._appears:
            self._bar.start()

    def expect(self, steps: int) -> None:
        """This many are still to come."""
        self._bar.update(self._task, total=self._bar.tasks[0].completed + steps)

"""A progress bar of plain text, which terminals and notebooks both show with no widget."""

import sys
import time
from dataclasses import dataclass, field
from typing import Self

_WIDTH = 30


def is_watched() -> bool:
    """Whether output goes to a terminal or a notebook, and not to a log."""
    return sys.stderr.isatty() or "ipykernel" in sys.modules


@dataclass
class Progress:
    """A context manager that rewrites one line of the standard error, after `delay` seconds."""

    description: str
    total: int
    shown: bool = True
    delay: float = 0.0
    done: int = 0
    is_drawn: bool = False
    started: float = field(default_factory=time.monotonic)

    def __enter__(self) -> Self:
        self._draw()
        return self

    def __exit__(self, *error: object) -> None:
        if self.is_drawn:
            print(file=sys.stderr)

    def advance(self, steps: int = 1) -> None:
        filled = self._filled()
        self.done += steps
        if self._filled() > filled:
            self._draw()

    def _filled(self) -> int:
        return _WIDTH * self.done // max(self.total, 1)

    def _draw(self) -> None:
        seconds = time.monotonic() - self.started
        if self.shown and seconds >= self.delay:
            self.is_drawn = True
            bar = ("#" * self._filled()).ljust(_WIDTH, "-")
            line = f"{self.description} [{bar}] {self.done:,}/{self.total:,}, {seconds:.0f} s"
            print(f"\r{line}", end="", file=sys.stderr, flush=True)

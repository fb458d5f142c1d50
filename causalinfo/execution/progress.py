"""One progress bar for a whole call, and one line on standard error if the call will take long.

Each labelled loop is a stage, and the loops inside it are its inner stages. The time left follows from the pace of
the open ones, so it grows when a slower part of the work begins.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from math import inf
from threading import Lock
from time import monotonic
from typing import Any

_SECONDS_BEFORE_A_BAR = 2
_SECONDS_BETWEEN_UPDATES = 0.2
_LONG_SECONDS = 600
_SECONDS_TO_BE_SURE = 3  # the first items of a loop are slow, since they compile and import


class _Display:
    """What one call has shown so far."""

    def __init__(self) -> None:
        self.started, self.updated, self.long_since = monotonic(), -inf, inf
        self.lock, self.announced = Lock(), False
        self.bar: Any = None

    def update(self, stage: "Stage") -> None:
        with self.lock:
            self.updated = now = monotonic()
            spent, left = now - self.started, stage.seconds_left(now)
            if stage.progress or (stage.progress is None and spent > _SECONDS_BEFORE_A_BAR and _is_watched()):
                self._draw(
                    f"{': '.join(stage.labels())}, about {_in_words(left)} left", spent / (spent + left or 1)
                )
            self.long_since = min(self.long_since, now) if left > _LONG_SECONDS else inf
            if not self.announced and now - self.long_since > _SECONDS_TO_BE_SURE:
                self.announced = True
                tell(f"At this pace, the call needs about {_in_words(left)} more. Ctrl-C stops it.")

    def _draw(self, text: str, share: float) -> None:
        from tqdm.auto import tqdm

        if self.bar is None:
            self.bar = tqdm(total=1, leave=False, bar_format="{percentage:3.0f}%|{bar}| {desc}")
        self.bar.n = share
        self.bar.set_description_str(text)


@dataclass(eq=False)
class Stage:
    label: str
    total: int
    at_once: int
    progress: bool | None
    outer: "Stage | None"
    started: float
    done: int = 0
    inner: list["Stage"] = field(default_factory=list)  # the open ones, at most one for each thread

    def seconds_left(self, now: float) -> float:
        """Until the running items end, and then the other items at the same pace."""
        running = [each.seconds_left(now) for each in tuple(self.inner)]
        wait, begun = max(running, default=0), max(self.done + len(running), self.at_once)
        return wait + (now + wait - self.started) * max(self.total - begun, 0) / begun

    def labels(self) -> list[str]:
        """Its own, and those of one loop at each depth inside it."""
        inner = [label for each in self.inner[:1] for label in each.labels()]
        return [self.label, *inner] if self.label and self.label not in inner else inner

    def counted(self, item: Any = None) -> Any:
        """Notes that an item is done, and hands it on."""
        self.done += 1
        if (display := _display.get()) and monotonic() - display.updated > _SECONDS_BETWEEN_UPDATES:
            outermost = self
            while outermost.outer:
                outermost = outermost.outer
            if outermost.progress is not False:
                display.update(outermost)
        return item


_display: ContextVar[_Display | None] = ContextVar("display", default=None)
_stage: ContextVar[Stage | None] = ContextVar("stage", default=None)


@contextmanager
def one_display() -> Iterator[None]:
    """The span of a call. A call within another shares its bar."""
    outer, stage = _display.get(), _stage.get()
    _display.set(display := outer or _Display())
    try:
        yield
    finally:
        _display.set(outer)
        _stage.set(stage)
        if not outer and display.bar is not None:
            display.bar.close()


@contextmanager
def opened(label: str, total: int, progress: bool | None, at_once: int = 1) -> Iterator[Stage]:
    """For `total` items, of which `at_once` run side by side. Only the outermost `progress` counts."""
    outer = _stage.get()
    _stage.set(stage := Stage(label, total, at_once, progress, outer, monotonic()))
    siblings = outer.inner if outer else []
    siblings.append(stage)
    try:
        yield stage
    finally:
        siblings.remove(stage)
        if _stage.get() is stage:  # an abandoned loop is closed late, from anywhere
            _stage.set(outer)


def tell(line: str) -> None:
    from tqdm.auto import tqdm

    if sys.stderr is not None:
        tqdm.write(f"causalinfo: {line}", sys.stderr)


def _in_words(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} s"


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())

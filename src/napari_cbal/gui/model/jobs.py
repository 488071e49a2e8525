"""Run slow work off the main thread, with progress, cancelling and readable failures.

napari's workers are not used: they share one small pool, so extraction would starve training,
and they lose a ``RuntimeError``, which is what a damaged JPEG tile raises.
"""

import logging
import os
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from logging.handlers import BufferingHandler
from threading import Thread, get_ident
from typing import Any, TypeVar

from psygnal import Signal

from napari_cbal.core.errors import Cancelled, CbalError
from napari_cbal.core.progress import Progress
from napari_cbal.runtime import pause

Post = Callable[[Callable[[], object]], None]
"""Queues a call for the main thread. Safe on any thread."""

T = TypeVar("T")
_LONG_JOB_NICENESS = 10
_PROGRESS_GAP_S = 0.25
STORE_LANE = "storing"
"""Its jobs store labels, and so they run even if they are cancelled first."""


@dataclass(eq=False)
class Job:
    """One piece of work. The window lists those that have a title."""

    title: str | None
    fraction: float | None = None
    shown_at: float = 0
    cancelled: bool = False
    on_drop: Callable[[], object] = lambda: None

    def drop(self) -> None:
        """Nobody waits for its result any longer."""
        self.cancelled = True
        self.on_drop()


class Jobs:
    """Work in named lanes. Each lane has a thread of its own, and only its newest job counts."""

    started = Signal()
    """A job with a title began."""
    changed = Signal()
    """A job with a title began, advanced or ended."""
    failed = Signal(str)
    warned = Signal(str)
    """A job with a title logged warnings, such as of scans that it left out."""

    def __init__(self, post: Post) -> None:
        self._post = post
        self._threads: dict[str, ThreadPoolExecutor] = {}
        self._newest: dict[str, Job] = {}
        self._waiting: dict[str, Callable[[], None]] = {}
        self._futures: list[Future[Any]] = []

    @property
    def listed(self) -> list[Job]:
        return [job for job in self._newest.values() if job.title]

    def busy(self, lane: str | None = None) -> bool:
        """Whether a lane, or any lane, has work."""
        return lane in self._newest if lane else bool(self._newest)

    def start(
        self,
        lane: str,
        work: Callable[[Progress], T],
        then: Callable[[T], object] | None = None,
        title: str | None = None,
        *,
        urgent: bool = False,
        discard: Callable[[T], object] | None = None,
    ) -> None:
        """Run `work` on the lane's thread, and give its result to `then` on the main thread.

        The lane's previous job is cancelled, and its reply dropped if it still comes. A dropped
        reply goes to `discard`, on any thread. An `urgent` job does not wait out a pause.
        """
        self.cancel(lane)
        if lane not in self._threads:
            self._threads[lane] = ThreadPoolExecutor(
                1, f"cbal-{lane}", _stand_back if title else None
            )
        job = self._newest[lane] = Job(title)
        if title:
            self.started.emit()
            self.changed.emit()

        def progress(done: float, total: float) -> None:
            if not urgent:
                pause.wait_out()
            if job.cancelled:
                raise Cancelled
            # The window is drawn again at the news, and a job may report thousands of times.
            fraction, now = round(done / total, 2) if total else None, time.monotonic()
            if title and fraction != job.fraction and now > job.shown_at + _PROGRESS_GAP_S:
                job.fraction, job.shown_at = fraction, now
                self._post(self.changed.emit)

        def run() -> T:
            if lane != STORE_LANE:
                progress(0, 0)
            with self._passing_on_warnings(lane, job) if title else nullcontext():
                return work(progress)

        future = self._threads[lane].submit(run)
        if discard:
            job.on_drop = partial(future.add_done_callback, partial(_dispose, discard))
        self._futures = [each for each in self._futures if not each.done()] + [future]
        future.add_done_callback(
            lambda _: self._post(partial(self._finish, lane, job, future.result, then))
        )

    def queue(
        self, lane: str, work: Callable[[Progress], T], then: Callable[[T], object] | None = None
    ) -> None:
        """Like `start`, but the running job ends first, so quick requests cannot starve a lane."""
        if self.busy(lane):
            self._waiting[lane] = partial(self.start, lane, work, then)
        else:
            self.start(lane, work, then)

    def cancel(self, lane: str) -> None:
        self._waiting.pop(lane, None)
        if job := self._newest.pop(lane, None):
            job.drop()
            if job.title:
                self.changed.emit()

    def drop_all(self, then: Callable[[], object] | None = None) -> None:
        """Cancel every job without waiting. `then` runs, on any thread, once all have ended."""
        for job in self._newest.values():
            job.drop()
        threads, self._threads, self._newest, self._waiting = self._threads, {}, {}, {}
        was_busy = any(not future.done() for future in self._futures)

        def wind_down() -> None:
            for thread in threads.values():
                thread.shutdown()
            if then:
                then()

        if was_busy:
            Thread(target=wind_down, name="cbal-closing").start()
        else:
            wind_down()
        self.changed.emit()

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Turn a failure on the main thread into a message, as a job's is."""
        try:
            yield
        except Cancelled:
            pass
        except CbalError as error:
            self.failed.emit(str(error))
        except Exception as error:
            logging.getLogger("napari_cbal").exception("Unexpected failure")
            self.failed.emit(
                f"Something unexpected went wrong ({type(error).__name__}: {error}). "
                "Your earlier answers are saved. The details are in Help > Show logs."
            )

    @contextmanager
    def _passing_on_warnings(self, lane: str, job: Job) -> Iterator[None]:
        logger, thread = logging.getLogger("napari_cbal"), get_ident()
        handler = BufferingHandler(sys.maxsize)
        handler.addFilter(lambda each: each.thread == thread and each.levelno == logging.WARNING)
        logger.addHandler(handler)
        try:
            yield
        finally:
            logger.removeHandler(handler)
        if words := "\n".join(dict.fromkeys(each.getMessage() for each in handler.buffer)):
            self._post(lambda: self.warned.emit(words) if self._newest.get(lane) is job else None)

    def _finish(
        self, lane: str, job: Job, result: Callable[[], Any], then: Callable[[Any], object] | None
    ) -> None:
        if self._newest.get(lane) is not job:
            return
        del self._newest[lane]
        if job.title:
            self.changed.emit()
        if waiting := self._waiting.pop(lane, None):
            waiting()
        with self.reporting():
            value = result()
            if then:
                then(value)


def _dispose(discard: Callable[[T], object], future: Future[T]) -> None:
    if not future.exception():
        discard(future.result())


def _stand_back() -> None:
    """Let drawing go before a long job and the threads that it starts, which fill every core.

    Only on Linux is niceness a thread's own. Elsewhere it would slow the window too.
    """
    if sys.platform == "linux":
        with suppress(OSError):
            os.nice(_LONG_JOB_NICENESS)

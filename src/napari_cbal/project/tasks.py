"""Running a dask graph, here or on a cluster, while its caller hears of each result."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

import dask
import dask.base
from dask.system import CPU_COUNT
from threadpoolctl import threadpool_limits

from napari_cbal.records.errors import CbalError, SettingsError

Scheduler = Any
"""None, one of dask's local scheduler names, or a distributed address, cluster or Client."""
OnResult = Callable[[Any, Any], None]


def run_graph(
    graph: Mapping[Any, Any], keys: Sequence[Hashable], on_result: OnResult, scheduler: Scheduler
) -> None:
    """Compute `keys`, calling `on_result(key, result)` on this thread. It may raise to stop."""
    # Never dask's default: a Client opened for other work must not be sent slides unasked.
    scheduler = "threads" if scheduler is None else scheduler
    if isinstance(scheduler, str) and ":" not in scheduler:
        _run_here(graph, keys, on_result, scheduler)
    else:
        _run_on_cluster(graph, keys, on_result, scheduler)


def _run_here(
    graph: Mapping[Any, Any], keys: Sequence[Hashable], on_result: OnResult, name: str
) -> None:
    if name not in dask.base.named_schedulers:
        raise SettingsError(
            f"scheduler={name!r} is unknown. Give an address such as tcp://host:8786, or one of "
            f"{', '.join(dask.base.named_schedulers)}."
        )
    wanted = set(keys)

    def after_task(key: Hashable, result: Any, *_: Any) -> None:
        if key in wanted:
            on_result(key, result)

    # Threads of its own, because dask's shared ones also draw slides on screen.
    threads = dask.config.get("num_workers", CPU_COUNT)
    with threadpool_limits(1), ThreadPoolExecutor(threads, "cbal-extract") as pool:
        options = {"pool": pool} if name.startswith("thread") else {}
        callbacks = [(None, None, None, after_task, None)]
        dask.base.named_schedulers[name](graph, list(keys), callbacks=callbacks, **options)


def _run_on_cluster(
    graph: Mapping[Any, Any], keys: Sequence[Hashable], on_result: OnResult, scheduler: Scheduler
) -> None:
    try:
        import distributed
    except ImportError:
        raise SettingsError("scheduler= needs napari-cbal's extra, cluster. Install it.") from None

    with ExitStack() as stack:
        client = scheduler
        if not isinstance(client, distributed.Client):
            try:
                client = stack.enter_context(distributed.Client(scheduler, set_as_default=False))
            except (OSError, ValueError, TypeError) as error:
                raise SettingsError(
                    f"No dask scheduler answers at {scheduler!r} ({error}). Check the address."
                ) from error
        futures = client.get(graph, list(keys), sync=False) if keys else []
        stack.callback(client.cancel, futures)
        try:
            for future, result in distributed.as_completed(futures, client.loop, with_results=True):
                on_result(future.key, result)
        except (distributed.KilledWorker, distributed.CancelledError) as error:
            raise CbalError(
                f"The cluster gave up ({error}). Check its workers' memory and logs, then run "
                "this again: finished work is kept."
            ) from error

"""Running a dask graph while its caller hears of each result and can stop it."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import dask
import dask.threaded
from dask.system import CPU_COUNT
from threadpoolctl import threadpool_limits


def run_graph(
    graph: Mapping[Any, Any], keys: Sequence[Hashable], on_result: Callable[[Any, Any], None]
) -> None:
    """Compute `keys`, calling `on_result(key, result)` on this thread. It may raise to stop.

    No task is still running when this returns. dask's `num_workers` setting limits the threads.
    """
    wanted = set(keys)

    def after_task(key: Hashable, result: Any, *_: Any) -> None:
        if key in wanted:
            on_result(key, result)

    # A pool of its own, because dask's shared one also draws slides on screen.
    threads = dask.config.get("num_workers", CPU_COUNT)
    with threadpool_limits(1), ThreadPoolExecutor(threads, "cbal-extract") as pool:
        callbacks = [(None, None, None, after_task, None)]
        dask.threaded.get(graph, list(keys), pool=pool, callbacks=callbacks)

"""The processors that this process may use, and the one parallel map that spreads work over them."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from multiprocessing.pool import AsyncResult, ThreadPool
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each thread usually holds one scan, which may be large.
_MOST_THREADS = 4
_POLL_S = 0.2


def usable_processors() -> int:
    """The number of logical processors that this process may use. Each hyperthread counts."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def usable_cores() -> int:
    """The number of physical cores to use for arithmetic, which gains nothing from a second hyperthread."""
    import psutil

    return min(usable_processors(), psutil.cpu_count(logical=False) or usable_processors())


def parallel_map(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    threads: int | None = None,
    while_waiting: Callable[[], object] = lambda: None,
    on_stop: Callable[[], object] = lambda: None,
    wait_on_stop: bool = True,
) -> Generator[Result, None, None]:
    """The results of `work`, in the items' order, with no more of them waiting than there are threads.

    `while_waiting` is called a few times a second, and may raise to stop. `on_stop` is called before the
    threads are waited for, so that it can cut their work short.
    """
    threads = threads or min(_MOST_THREADS, usable_processors())
    pool = ThreadPool(threads)
    waiting: deque[AsyncResult[Result]] = deque()

    def next_result() -> Result:
        waiting[0].wait(_POLL_S)
        while not waiting[0].ready():
            while_waiting()
            waiting[0].wait(_POLL_S)
        return waiting.popleft().get()

    try:
        for item in items:
            waiting.append(pool.apply_async(work, (item,)))
            if len(waiting) > threads:
                yield next_result()
        while waiting:
            yield next_result()
    finally:
        on_stop()
        pool.terminate()
        if wait_on_stop:
            pool.join()

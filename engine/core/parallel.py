"""The one parallel map: it works on a few items at once, in bounded memory."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from multiprocessing.pool import AsyncResult, ThreadPool
from typing import TypeVar

from engine.core.cores import usable_processors

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each thread usually holds one scan, which may be large.
_THREADS = min(4, usable_processors())
_POLL_S = 0.2


def parallel_map(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    threads: int = _THREADS,
    while_waiting: Callable[[], object] = lambda: None,
    on_stop: Callable[[], object] = lambda: None,
    wait_on_stop: bool = True,
) -> Generator[Result, None, None]:
    """The results of `work`, in the items' order, with no more of them waiting than there are threads.

    `while_waiting` is called a few times a second, and may raise to stop. `on_stop` is called before the
    threads are waited for, so that it can cut their work short.
    """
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

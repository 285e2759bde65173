"""Works on a few cases at once, in bounded memory."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from engine.cores import usable_processors

Item = TypeVar("Item")
Result = TypeVar("Result")

THREADS = min(4, usable_processors())


def map_ahead(
    work: Callable[[Item], Result], items: Iterable[Item], on_stop: Callable[[], None] = lambda: None
) -> Generator[Result, None, None]:
    """Results in the items' order, with no more of them waiting than there are threads.

    `on_stop` is called before waiting for the threads, so that it can cut their work short.
    """
    pool = ThreadPoolExecutor(THREADS)
    waiting: deque[Future[Result]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > THREADS:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        on_stop()
        pool.shutdown(cancel_futures=True)

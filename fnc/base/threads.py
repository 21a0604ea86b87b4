"""Parts of one job on every core. The caller cuts the parts, so no result depends on the cores."""

import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_cores_are_taken = ContextVar("cores_are_taken", default=False)


def cores() -> int:
    """joblib heeds affinity, a container's quota, and LOKY_MAX_CPU_COUNT."""
    from joblib import cpu_count

    return cpu_count()


@cache
def _libraries(with_scipy: bool) -> Any:
    """The search is slow, so it is done again only once scipy has brought a BLAS of its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[Any]:
    """BLAS rounds differently on more threads, and at our sizes is often slower on them."""
    return _libraries("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas")


def in_order(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Like `map`, on threads. Only a few results wait at a time, so memory stays bounded."""
    if len(items) < 2 or _cores_are_taken.get():
        yield from map(work, items)
        return
    count = min(cores(), len(items))
    with one_blas_thread():
        if count == 1:
            yield from (on_one_core(work, item) for item in items)
        else:
            yield from _on_threads(work, items, count)


def _on_threads(
    work: Callable[[Item], Result], items: Sequence[Item], count: int
) -> Iterator[Result]:
    pool = ThreadPoolExecutor(count)
    waiting: deque[Future[Result]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(on_one_core, work, item))
            if len(waiting) > 2 * count:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def on_one_core(work: Callable[[Item], Result], item: Item) -> Result:
    """For work that already runs beside other work: it starts no threads of its own."""
    context = copy_context()
    context.run(_cores_are_taken.set, True)
    return context.run(work, item)

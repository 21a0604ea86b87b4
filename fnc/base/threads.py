"""Work on every core. The caller cuts the parts, so no result depends on the number of cores.

`in_order` is for the parts of one calculation, which share memory. `each` is for independent jobs,
which may go to a cluster.
"""

import math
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

_WORTH_SHARING = 2e7  # multiplications in a job; below it, threads only wait for the interpreter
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


def each(
    work: Callable[[Item], Result], items: Sequence[Item], size: float = math.inf
) -> list[Result]:
    """`work` on every item: through joblib, and so its configured backend, if `size` is large."""
    if len(items) < 2 or size < _WORTH_SHARING:
        return [work(item) for item in items]
    from joblib import Parallel, delayed

    return Parallel(-1, prefer="threads")(delayed(_as_job)(work, item) for item in items)


def _as_job(work: Callable[[Item], Result], item: Item) -> Result:
    with one_blas_thread():  # a worker in another process has not inherited the limit
        return _on_one_core(work, item)


def in_order(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Like `map`, on threads. Only a few results wait at a time, so memory stays bounded."""
    if len(items) < 2 or _cores_are_taken.get():
        yield from map(work, items)
        return
    count = min(cores(), len(items))
    with one_blas_thread():
        if count == 1:
            yield from (_on_one_core(work, item) for item in items)
        else:
            yield from _on_threads(work, items, count)


def _on_threads(
    work: Callable[[Item], Result], items: Sequence[Item], count: int
) -> Iterator[Result]:
    pool = ThreadPoolExecutor(count)
    waiting: deque[Future[Result]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(_on_one_core, work, item))
            if len(waiting) > 2 * count:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _on_one_core(work: Callable[[Item], Result], item: Item) -> Result:
    """For work that already runs beside other work: it starts no threads of its own."""
    context = copy_context()
    context.run(_cores_are_taken.set, True)
    return context.run(work, item)

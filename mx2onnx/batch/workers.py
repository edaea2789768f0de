"""Running a function on many items in other processes, where a crash costs only its own item."""

import collections
import contextlib
import logging
import multiprocessing
import os
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeAlias, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
# Gives a new process what its parent has set up, such as plugins.
Setup: TypeAlias = Callable[[], contextlib.AbstractContextManager[Any]]

# In a worker process: its own copy of the function, and what stays open while it lives.
_function: Callable[[Any], Any]
_resources = contextlib.ExitStack()


def run_each(
    function: Callable[[Item], Result], items: Sequence[Item], jobs: int | None, setup: Setup
) -> Iterator[tuple[Item, Result | None]]:
    """Yield each item with its result as it is done. The result is None if its process died.

    With `jobs=None` they run in this process.
    """
    if jobs is None:
        yield from ((item, function(item)) for item in items)
        return
    waiting = collections.deque(items)
    while waiting:
        suspects: list[Item] = []
        with _pool(min(jobs, len(waiting)), function, setup) as pool:
            yield from _until_a_crash(pool, jobs, waiting, suspects)
        # A crash ends every process of the pool. Alone, each item shows whether it is the cause.
        for item in suspects:
            with _pool(1, function, setup) as pool:
                retried = list(_until_a_crash(pool, 1, collections.deque([item]), []))
            yield from retried or [(item, None)]


@contextlib.contextmanager
def _pool(size: int, function: Callable[[Any], Any], setup: Setup) -> Iterator[futures.Executor]:
    context = multiprocessing.get_context()
    if context.get_start_method() == "fork":
        setup = contextlib.nullcontext  # A forked process has all that its parent had.
    # A process that crashes cannot remove its temporary files, so this one does.
    with (
        tempfile.TemporaryDirectory(prefix="mx2onnx-") as scratch,
        futures.ProcessPoolExecutor(size, context, _start, (function, setup, scratch)) as pool,
    ):
        yield pool


def _until_a_crash(
    pool: futures.Executor, jobs: int, waiting: collections.deque[Item], unfinished: list[Item]
) -> Iterator[tuple[Item, Any]]:
    """Take items from `waiting`. Those that were running at a crash go to `unfinished`."""
    running: dict[futures.Future[Any], Item] = {}
    while running or (waiting and not unfinished):
        while waiting and not unfinished and len(running) < jobs:
            item = waiting.popleft()
            try:
                running[pool.submit(_call, item)] = item
            except BrokenProcessPool:
                unfinished.append(item)
        for future in futures.wait(running, return_when=futures.FIRST_COMPLETED).done:
            item = running.pop(future)
            if isinstance(future.exception(), BrokenProcessPool):
                unfinished.append(item)
            else:
                yield item, future.result()


def _start(function: Callable[[Any], Any], setup: Setup, scratch: str) -> None:
    global _function
    _function, tempfile.tempdir = function, scratch
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # At Ctrl-C, an idle process would be noisy.
    logging.getLogger("mx2onnx").setLevel(logging.WARNING)  # The parent shows the progress.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _resources.enter_context(setup())


def _end_with_parent() -> None:
    """If the parent is killed, its pool would wait for more work for ever."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _call(item: Any) -> Any:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return _function(item)
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)

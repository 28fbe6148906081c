"""The processes behind `-j`. They never outlive the command, and leave Ctrl-C to it."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager

from irval.errors import InputError
from irval.ir import Source
from irval.triage.verdict import Options, Verdict, judge

_options = Options()  # Of this process, if it is a worker.


@contextmanager
def worker_pool(jobs: int, options: Options) -> Iterator[ProcessPoolExecutor]:
    """A pool for `judge_all`. Leaving it drops whatever work is under way."""
    others = set(multiprocessing.active_children())
    gc.freeze()  # A forked worker that walked these objects would copy their pages.
    pool = ProcessPoolExecutor(jobs, initializer=_start_worker, initargs=(options,))
    try:
        # Workers inherit this, so one that is still starting cannot be interrupted either.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            pool.submit(judge_all, [])
        finally:
            signal.signal(signal.SIGINT, handler)
        yield pool
    except BrokenExecutor:
        raise InputError("a worker process was killed, perhaps for want of memory; try a lower -j") from None
    finally:
        for worker in set(multiprocessing.active_children()) - others:
            worker.terminate()
        pool.shutdown()


def judge_all(sources: list[Source]) -> list[Verdict]:
    return [judge(source, _options) for source in sources]


def _start_worker(options: Options) -> None:
    global _options
    _options = options
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.disable()
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    if parent is not None:
        parent.join()
        os._exit(1)

"""The processes behind `-j`. They never outlive the command, and Ctrl-C stops them quietly."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from typing import TypeVar

from irval.errors import InputError, IrvalError, as_internal_error
from irval.triage.verdict import Options, judge_all

_Work = TypeVar("_Work")
_Result = TypeVar("_Result")

# Forked workers start with irval loaded, and need no helper process, which would complain if the command is killed.
# Elsewhere forking is unsafe or impossible, so Python chooses.
_START_METHOD = "fork" if sys.platform == "linux" else None


class _Worker:
    """The state of this process, if it is a worker."""

    options = Options()
    busy = False
    interrupted = False


@contextmanager
def worker_pool(jobs: int, options: Options) -> Iterator[ProcessPoolExecutor]:
    """A pool for `perform`. Leaving it drops whatever work is under way."""
    others = set(multiprocessing.active_children())
    gc.freeze()  # A forked worker that walked these objects would copy their pages.
    context = multiprocessing.get_context(_START_METHOD)
    pool = ProcessPoolExecutor(jobs, context, initializer=_start_worker, initargs=(options,))
    try:
        # Workers inherit this, so one that is still starting cannot be interrupted either.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            pool.submit(perform, judge_all, [])
        finally:
            signal.signal(signal.SIGINT, handler)
        yield pool
    except BrokenExecutor:
        raise InputError("a worker process was killed, perhaps for want of memory; try a lower -j") from None
    finally:
        for worker in set(multiprocessing.active_children()) - others:
            # Not `terminate`: a worker that died halfway through sending a result would hang the pool.
            if worker.pid is not None:
                with suppress(ProcessLookupError):
                    os.kill(worker.pid, signal.SIGINT)
        pool.shutdown(cancel_futures=True)


def perform(task: Callable[[_Work, Options], _Result], work: _Work) -> _Result:
    try:
        _Worker.busy = True
        if _Worker.interrupted:
            raise KeyboardInterrupt
        return task(work, _Worker.options)
    except (IrvalError, MemoryError):
        raise
    except Exception as error:
        raise as_internal_error(error) from None  # Only here is its traceback still known.
    finally:
        _Worker.busy = False


def _interrupt(number: int, frame: object) -> None:
    """Abandon the work, but never the pool's own code, which would print a traceback."""
    _Worker.interrupted = True
    if _Worker.busy:
        _Worker.busy = False
        raise KeyboardInterrupt


def _start_worker(options: Options) -> None:
    _Worker.options = options
    signal.signal(signal.SIGINT, _interrupt)
    gc.disable()
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    if parent is not None:
        parent.join()
        os._exit(1)

"""The workers of one command. They start with the first task, since loading multiprocessing would slow a small run."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, TypeVar

from irval.triage.verdict import Options

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

_Work = TypeVar("_Work")
_Result = TypeVar("_Result")
_TASKS_PER_WORKER = 3


class Pool(ExitStack):
    """Leaving its `with` block drops whatever work is under way."""

    def __init__(self, jobs: int, options: Options) -> None:
        super().__init__()
        self.jobs, self.options = jobs, options
        self.backlog = _TASKS_PER_WORKER * jobs
        """So many waiting tasks keep every worker busy. More would only take memory."""
        self._executor: Executor | None = None

    def submit(self, task: Callable[[_Work, Options], _Result], work: _Work) -> Future[_Result]:
        """Have a worker call `task(work, options)`."""
        from irval.triage.workers import perform, worker_pool

        if self._executor is None:
            self._executor = self.enter_context(worker_pool(self.jobs, self.options))
        return self._executor.submit(perform, task, work)

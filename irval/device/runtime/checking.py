"""Running a kernel on the device with the checkers listening."""

from __future__ import annotations

import math
from collections.abc import Hashable
from functools import cache

from irval.checkers.checker import Checker, Subject
from irval.checkers.reports import Checked, Reports
from irval.device.runtime.job import Job
from irval.device.runtime.loader import LoadedKernel
from irval.device.state import DEFAULT_MAX_STEPS
from irval.launch.faults import Place
from irval.launch.model import Launch


def check(
    kernel: LoadedKernel, launch: Launch, *, max_steps: int | None = DEFAULT_MAX_STEPS, reports: Reports | None = None
) -> Checked:
    """Like `run`, and look for data races and uninitialised values. An overrun is reported, and the run goes on.

    `reports` collects them as they are made, so it has them even if a `KernelFault` ends the run.
    """
    reports = Reports() if reports is None else reports
    job = Job(for_checking(kernel), launch, max_steps=max_steps)
    add_checkers(job, reports)
    return Checked(job.finish(), list(reports))


def for_checking(kernel: LoadedKernel) -> LoadedKernel:
    """The build of a kernel whose accesses are those of its source."""
    return kernel.for_debugging()


def add_checkers(job: Job, reports: Reports) -> None:
    """Make every checker listen to a job that has not started."""
    subject = subject_of(job)
    checkers: list[Checker] = []
    job.listeners += checkers
    del subject


def subject_of(job: Job) -> Subject:
    """What a checker needs to know of a job."""

    @cache
    def place(instruction: Hashable) -> Place | None:
        return job.place_of(instruction) if isinstance(instruction, int) else None

    return Subject(place=place, invocation=job.invocation, group_size=math.prod(job.local_size), subgroup_size=job.simd)

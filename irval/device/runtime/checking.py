"""Running a kernel on the device with the checkers listening."""

from __future__ import annotations

import math
from collections.abc import Hashable
from functools import cache

from irval.backend_gen.binary.checks import Check, Note
from irval.checkers.access_flags import AccessFlags
from irval.checkers.async_copies import AsyncCopies
from irval.checkers.checker import Subject
from irval.checkers.reports import Checked, Reports
from irval.checkers.uninitialized.checker import Uninitialized
from irval.checkers.violations import Robustness, Violations
from irval.device.definedness.excuses import Excuses
from irval.device.definedness.tracker import Definedness
from irval.device.definedness.uses import Uses
from irval.device.runtime.failed_checks import FailedChecks
from irval.device.runtime.fault_details import with_text
from irval.device.runtime.job import Job, Outputs
from irval.device.runtime.lane_races import LaneRaces
from irval.device.runtime.loader import KernelLike, LoadedKernel, kernel_for
from irval.device.runtime.notes import Notes, notes_of
from irval.device.state import DEFAULT_MAX_STEPS
from irval.errors import require_type
from irval.launch.events import Allocation
from irval.launch.faults import Place
from irval.launch.model import Access, Image, Launch


def check(
    kernel: KernelLike,
    launch: Launch,
    *,
    max_steps: int | None = DEFAULT_MAX_STEPS,
    robust: bool = False,
    reports: Reports | None = None,
) -> Checked:
    """Like `run`, and look for data races, uninitialised values and wrong async copies.

    An overrun is reported too, unless the run is `robust`, and the run goes on. `reports` collects the reports as they
    are made, so it has them even if a `KernelFault` ends the run.
    """
    require_type("reports", reports, Reports | None, "a Reports")
    kernel = kernel_for(kernel, launch)
    reports = Reports() if reports is None else reports
    job = Job(_build(kernel, launch, robust), launch, max_steps=max_steps)
    add_checkers(job, reports, robust)
    return Checked(job.finish(), list(reports))


def run_robustly(kernel: LoadedKernel, launch: Launch, *, max_steps: int | None = DEFAULT_MAX_STEPS) -> Outputs:
    """Like `run`, but a load that is out of bounds gives zero, and such a store does nothing."""
    job = Job(_build(kernel, launch, robust=True), launch, max_steps=max_steps)
    job.listeners += [Robustness(), notes_of(job)]
    if job.binary.checks.for_checkers:  # Any other build would go on to make the access.
        job.listeners.append(FailedChecks(job.binary.checks, launch, job.listeners))
    return job.finish()


def _build(kernel: LoadedKernel, launch: Launch, robust: bool) -> LoadedKernel:
    built = kernel.for_checking().for_launch(launch)
    return built.without_required_bindings() if robust else built


def add_checkers(job: Job, reports: Reports, robust: bool = False) -> Definedness:
    """Make every checker listen to a job that has not started."""
    notes = notes_of(job)
    subject = _subject(job, notes)
    races = LaneRaces(subject, reports, is_optimised=notes.is_optimised, in_step=notes.hides_barriers())
    reports.unchecked += notes.unchecked()
    if notes.is_optimised or job.loaded.is_from_spirv:
        reports.unchecked.append("uninitialised private variables that the compiler has folded away")
    definedness, excuses = Definedness(job), Excuses(job, notes.is_optimised)
    if excuses.covers_built_ins:
        reports.unchecked.append("uninitialised values that only decide a branch or an address in a built-in function")
    job.listeners += [
        notes,
        FailedChecks(job.binary.checks, job.launch, job.listeners),
        Violations(subject, reports, robust),
        races,
        AsyncCopies(subject, reports, races),
        Uses(job, definedness, excuses, Uninitialized(subject, reports).on_use),
        definedness,
    ]
    if flags := _access_flags(job):
        job.listeners.append(AccessFlags(subject, reports, flags))
    return definedness


def _access_flags(job: Job) -> dict[Allocation, Access]:
    """Code that irval has not built from source may read a whole vector in order to write a part of it."""
    may_read_more = not job.binary.checks.for_checkers
    flags = job.launch.access.items()
    return {job.buffers[name]: flag for name, flag in flags if flag == "read_only" or not may_read_more}


def _subject(job: Job, notes: Notes) -> Subject:
    def place(instruction: Hashable) -> Place | None:
        if isinstance(instruction, Check | Note):
            return with_text(Place(instruction.file, instruction.line), job.binary) if instruction.line else None
        if not isinstance(instruction, int):
            return None
        return job.place_of(instruction) or Place(f"{job.binary.path}+{instruction:#x}")

    def members(group: int) -> int:
        found = job.grid.group(group)
        return math.prod(found[1]) if found else 0

    images = [each for each in (*job.launch.image.values(), *(job.launch.args or ())) if isinstance(each, Image)]
    return Subject(
        place=cache(place),
        invocation=job.invocation,
        groups=math.prod(job.groups),
        group_size=math.prod(job.local_size),
        members=members,
        subgroup_size=job.simd,
        sharing=cache(notes.sharing),
        images=frozenset(job.buffers[each.buffer.name].name for each in images),
        shared_name="shared memory" if job.kernel.nir else "local memory",
    )

"""Running a shader on the interpreter with the checkers listening."""

from __future__ import annotations

import math
from collections.abc import Hashable
from functools import cache

from irval.checkers.checker import Checker, Subject
from irval.checkers.races import Races
from irval.checkers.reports import Checked, Reports
from irval.checkers.uninitialized.checker import Uninitialized
from irval.checkers.violations import Violations
from irval.errors import require_type
from irval.interp import binding
from irval.interp.definedness.tracker import Definedness
from irval.interp.faults import place_of
from irval.interp.program import Program
from irval.interp.runner import MAX_STEPS, default_subgroup_size, run_program
from irval.ir import If, Instr, Intrinsic, Shader
from irval.launch.events import Listener
from irval.launch.faults import Place
from irval.launch.model import Launch
from irval.launch.nir_ordering import sharing_of
from irval.launch.ordering import Sharing

CHECKERS: tuple[type[Checker], ...] = (Violations, Races)


def check(
    shader: Shader,
    launch: Launch,
    *,
    subgroup_size: int | None = None,
    max_steps: int = MAX_STEPS,
    robust: bool = False,
    reports: Reports | None = None,
) -> Checked:
    """Like `run`, and look for data races and uninitialised values. An overrun is reported, and the run goes on.

    `reports` collects them as they are made, so it has them even if a `Fault` ends the run.
    """
    require_type("shader", shader, Shader, "a Shader")
    require_type("launch", launch, Launch, "a Launch, from `make_launch` or `load_launch`")
    reports = Reports() if reports is None else reports
    program = Program(shader)
    binding.check_fit(program, launch)
    subject = subject_of(shader, launch, subgroup_size)
    listeners: list[Listener] = [checker(subject, reports) for checker in CHECKERS]
    listeners.append(Definedness(Uninitialized(subject, reports).on_use))
    return Checked(run_program(program, launch, subgroup_size, max_steps, robust, listeners=listeners), list(reports))


def subject_of(shader: Shader, launch: Launch, subgroup_size: int | None = None) -> Subject:
    """What a checker needs to know of a run of this shader."""
    grid = binding.make_grid(shader, launch, subgroup_size or default_subgroup_size(shader))

    def place(instruction: Hashable) -> Place:
        return place_of(shader, instruction if isinstance(instruction, Instr | If) else None)

    def sharing(instruction: Hashable) -> Sharing:
        return sharing_of(instruction) if isinstance(instruction, Intrinsic) else "plain"

    return Subject(
        place=cache(place),
        invocation=grid.invocation,
        groups=math.ceil(grid.count / grid.group_lanes),
        group_size=grid.group_lanes,
        members=lambda _group: grid.group_lanes,
        subgroup_size=grid.subgroup_size,
        sharing=cache(sharing),
        images=frozenset(image.buffer.name for image in launch.image.values()),
    )

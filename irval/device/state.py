"""What the command streamer has been told by the time that it meets a GPGPU_WALKER."""

from attrs import Factory, frozen

from irval.backend_gen.isa.targets import Target
from irval.device.memory import BufferObject, Memory
from irval.device.surfaces import Surface, read_surface
from irval.launch.events import Listener
from irval.ocloc.doubts import Doubt

DEFAULT_MAX_STEPS = 1_000_000


@frozen
class Limits:
    """What the device checks that no command can tell it."""

    steps: int | None = DEFAULT_MAX_STEPS
    """How many instructions one thread may execute."""
    shared_bytes: int | None = None
    """How much shared local memory the kernel asked for, which the interface descriptor rounds up."""
    shared_gaps: tuple[range, ...] = ()
    """The offsets in it that belong to no array."""
    from_intel: bool = False
    """Whether Intel's compiler built the kernel. It widens NoMask gathers, and tags pointers to local memory."""
    doubts: Doubt = Doubt.NARROW_NEGATION
    """What that compiler may have got wrong for some values."""
    group_size: int | None = None
    """The work items of a whole group. Those at the edge of an uneven launch have fewer, but are numbered alike."""
    bordered_images: frozenset[int] = frozenset()
    """The binding table indices outside which `ld` may read, since Intel's compiler gets a border colour that way."""
    unaddressed_samplers: frozenset[int] = frozenset()
    """The samplers whose coordinates must lie inside the image, which no SAMPLER_STATE can say."""


@frozen(eq=False, kw_only=True)
class Origin:
    """What gives an instruction's bytes their meaning, in whichever launch. `Limits` explains the fields."""

    target: Target
    from_intel: bool
    doubts: Doubt


@frozen(eq=False, kw_only=True)
class Pipeline(Origin):
    """The state that all threads of one walker share."""

    memory: Memory
    listeners: list[Listener]
    max_steps: int | None
    bordered_images: frozenset[int]
    unaddressed_samplers: frozenset[int]

    instructions: BufferObject
    kernel_start: int
    general_base: int
    scratch_base: int
    scratch_size: int
    surface_base: int
    binding_table: int
    dynamic_base: int
    sampler_table: int

    simd: int
    threads_per_group: int
    invocations_per_group: int
    earlier_groups: int
    """How many work groups the walkers before this one have run."""
    max_threads: int
    shared_bytes: int
    shared_gaps: tuple[range, ...]
    barrier_enable: bool
    rounding_mode: int

    system_routine: int
    breakpoints_enabled: bool
    halt_enabled: bool

    _surfaces: dict[int, Surface] = Factory(dict)

    def surface(self, index: int) -> Surface:
        if index not in self._surfaces:
            self._surfaces[index] = read_surface(self.target, self.memory, self.surface_base, self.binding_table, index)
        return self._surfaces[index]

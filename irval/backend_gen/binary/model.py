"""What a zebin holds, as values: the reader makes them and the writer takes them."""

from collections.abc import Mapping
from enum import IntEnum
from typing import Literal

from attrs import field, frozen

from irval.backend_gen.binary.checks import Checks
from irval.backend_gen.binary.container import padding
from irval.backend_gen.isa.targets import GRF_BYTES, GRF_COUNT, Target
from irval.errors import InputError
from irval.launch.uses import BufferUse, ImageUse
from irval.text import printable, shown_path

SurfaceKind = Literal["ssbo", "ubo", "image"]
PushKind = Literal["ssbo_size", "ubo_size", "image_width", "image_height", "ubo_range"]


class RelocationKind(IntEnum):
    """What a relocation fills in: a whole 64-bit address, or one of its halves."""

    ADDRESS = 1
    ADDRESS_LOW = 2
    ADDRESS_HIGH = 3

    @property
    def size(self) -> int:
        return 8 if self is RelocationKind.ADDRESS else 4


@frozen
class Relocation:
    """The field at `offset` takes the address of byte `addend` of `section`, which is empty for an undefined symbol."""

    offset: int
    kind: RelocationKind
    section: str
    addend: int = 0
    symbol: str = ""


@frozen
class Symbol:
    """A function or variable, by its place in the section that lists it."""

    name: str
    offset: int
    size: int


@frozen
class Section:
    """Bytes that may hold addresses: a kernel's code, constant or global data, or DWARF."""

    name: str
    data: bytes = field(repr=lambda data: f"<{len(data)} bytes>")
    relocations: tuple[Relocation, ...] = ()
    symbols: tuple[Symbol, ...] = ()

    def linked(self, addresses: Mapping[str, int]) -> bytes:
        """The bytes with every relocation filled in, given each section's address by its name.

        As in Intel's runtime, an address replaces its field in code, and is added to what its field holds in data.
        """
        data = bytearray(self.data)
        for relocation in self.relocations:
            if relocation.section not in addresses:
                wanted = relocation.symbol or relocation.section
                raise InputError(printable(f"{self.name} refers to `{wanted}`, which the binary does not define"))
            address = (addresses[relocation.section] + relocation.addend) % 2**64
            if relocation.kind is RelocationKind.ADDRESS_HIGH:
                address >>= 32
            size = relocation.kind.size
            place = slice(relocation.offset, relocation.offset + size)
            if self.name.startswith(".data"):
                address += int.from_bytes(data[place], "little")
            data[place] = (address % 2 ** (8 * size)).to_bytes(size, "little")
        return bytes(data)


@frozen
class PayloadArgument:
    """A value that the runtime puts in the payload. Names and values are those of `.ze_info`."""

    arg_type: str
    offset: int = 0
    size: int = 0
    arg_index: int | None = None
    addrmode: str | None = None
    addrspace: str | None = None
    access_type: str | None = None
    image_type: str | None = None
    slm_alignment: int | None = None
    sampler_index: int | None = None
    source_offset: int | None = None  # Where this piece starts in a structure that is passed by value.


@frozen
class BindingTableIndex:
    """Entry `bti_value` of the binding table is the surface of argument number `arg_index`."""

    bti_value: int
    arg_index: int


@frozen
class MemoryBuffer:
    """Memory of each thread's own: `global` private space, whose size is per lane, or `scratch`."""

    type: str
    usage: str
    size: int
    is_simt_thread: bool = False
    slot: int | None = None


@frozen
class InlineSampler:
    """A sampler that the kernel's source declares, rather than takes as an argument."""

    sampler_index: int
    addrmode: str
    filtermode: str
    normalized: bool = False


@frozen
class Parameter:
    """A parameter of an OpenCL kernel, as the source declares it. `type_name` is like `float*;8`."""

    index: int
    name: str = ""
    address_qualifier: str = ""
    access_qualifier: str = ""
    type_name: str = ""
    type_qualifiers: str = ""


@frozen
class NirSurface:
    """Entry `bti` of the binding table is the launch's `kind` number `binding`.

    An `optional` one is reached only by a computed index, so the launch may lack it. `view` is an image format that
    the surface takes in place of the image's own, over the same bytes.
    """

    kind: SurfaceKind
    binding: int
    bti: int
    optional: bool = False
    view: str | None = None


@frozen
class NirPush:
    """`size` bytes at `offset` in the cross-thread data: a size of `binding`, or that UBO's bytes from `start` on."""

    kind: PushKind
    binding: int
    offset: int
    size: int = 4
    start: int = 0


@frozen
class NirInterface:
    """How a kernel compiled from NIR reaches the buffers and images of its launch."""

    surfaces: tuple[NirSurface, ...] = ()
    pushes: tuple[NirPush, ...] = ()
    buffer_uses: tuple[BufferUse, ...] = ()
    image_uses: tuple[ImageUse, ...] = ()


@frozen
class Kernel:
    """One entry point of a binary.

    `text` is its code, without padding. `nir` is None for a kernel built from OpenCL C.
    The other fields are those of `.ze_info`, under the same names.
    """

    name: str
    text: Section
    simd_size: int
    grf_count: int = GRF_COUNT
    slm_size: int = 0
    barrier_count: int = 0
    has_stack_calls: bool = False
    required_work_group_size: tuple[int, int, int] | None = None
    payload_arguments: tuple[PayloadArgument, ...] = ()
    per_thread_payload_arguments: tuple[PayloadArgument, ...] = ()
    binding_table_indices: tuple[BindingTableIndex, ...] = ()
    per_thread_memory_buffers: tuple[MemoryBuffer, ...] = ()
    inline_samplers: tuple[InlineSampler, ...] = ()
    parameters: tuple[Parameter, ...] = ()
    nir: NirInterface | None = None

    @property
    def code(self) -> bytes:
        """The machine code, with relocations not yet filled in."""
        return self.text.data

    @property
    def cross_thread_size(self) -> int:
        """Bytes of payload that all threads share, in whole registers."""
        return _extent(*self.payload_arguments, *(self.nir.pushes if self.nir else ()))

    @property
    def per_thread_size(self) -> int:
        """Bytes of payload that differ between threads, in whole registers. Intel's kernels always expect one."""
        return max(_extent(*self.per_thread_payload_arguments), 0 if self.nir else GRF_BYTES)


def _as_target(name: str) -> Target:
    return Target.named(name)


@frozen
class Binary:
    """The contents of a zebin: its `target`, its `kernels`, and what they share.

    `data` is its constant and global data, and `debug` its DWARF sections. `library` is the code of the functions that
    several kernels call. `build_options` are ocloc's, and `path` says where the file came from.
    """

    target: Target = field(converter=_as_target)
    kernels: tuple[Kernel, ...]
    data: tuple[Section, ...] = ()
    debug: tuple[Section, ...] = ()
    build_options: str = ""
    path: str = field(default="<zebin>", eq=False)
    library: tuple[Section, ...] = ()
    checks: Checks = field(factory=Checks)
    """The checks that were built into its kernels."""
    spirv: bytes = field(default=b"", repr=False)
    """What ocloc built it from."""
    texts: Mapping[str, Mapping[int, str]] = field(factory=dict, repr=False, eq=False)
    """The lines that this process built it from, by file and number. They are not written to a zebin."""

    def kernel(self, name: str | None = None) -> Kernel:
        """The kernel called `name`, or the only one."""
        matches = [kernel for kernel in self.kernels if name in (None, kernel.name)]
        if len(matches) == 1:
            return matches[0]
        names = ", ".join(kernel.name for kernel in self.kernels)
        problem = "holds several kernels, so name one" if name is None else f"has no kernel `{name}`; it holds"
        raise InputError(printable(f"{shown_path(self.path)}: {problem}: {names}"))


def text_section(kernel_name: str, code: bytes) -> Section:
    """The section for the code of a kernel that calls no function and needs no relocation."""
    return Section(f".text.{kernel_name}", code)


def _extent(*fields: PayloadArgument | NirPush) -> int:
    """The bytes up to the end of the last field, in whole registers."""
    end = max((each.offset + each.size for each in fields), default=0)
    return end + padding(end, GRF_BYTES)

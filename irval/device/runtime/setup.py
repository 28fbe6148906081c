"""Everything that the runtime puts in GPU memory for a launch, up to the batch buffer."""

from __future__ import annotations

import math

from attrs import frozen

from irval.backend_gen.binary import Kernel
from irval.backend_gen.isa.targets import Target
from irval.device.encodings import scratch_sizes
from irval.device.memory import BufferObject, Memory, align
from irval.device.runtime.arguments import Bindings, UnsupportedKernelError
from irval.device.runtime.batch import Dispatch, write_batch
from irval.device.runtime.constants import ConstantVariables
from irval.device.runtime.loader import LoadedKernel
from irval.device.runtime.parameters import bordered_images, check_fit
from irval.device.runtime.printing import PrintfBuffer
from irval.device.samplers import sampler_table
from irval.device.surfaces import buffer_state
from irval.launch.fit import whole_groups
from irval.launch.invocations import NDRange
from irval.launch.model import Launch, Size
from irval.launch.options import allows_uneven_groups

# Enough threads that NumPy's cost for each call is lost in the work, and few enough that operands stay in cache.
_THREAD_SLOTS = 2048
# Intel's compiler finds a thread's private memory by nine bits of r0.5.
_PRIVATE_SLOTS = 512
_PER_THREAD_BUDGET = 256 << 20
_CODE_ALIGNMENT = 64


@frozen
class DebugSetup:
    """What a debugger has the runtime add to a launch.

    `system_routine` is the code that a thread runs on an exception. The debug surface has `bytes_per_thread` for each
    thread slot. Without `enable` the debug registers are not written, and so no breakpoint has any effect.
    """

    system_routine: bytes
    bytes_per_thread: int
    binding_table_index: int = Target.max_surfaces
    enable: bool = True
    break_at_entry: bool = True


class Setup:
    """The buffer objects of one launch."""

    def __init__(self, loaded: LoadedKernel, launch: Launch, debug: DebugSetup | None) -> None:
        self.binary, self.kernel = loaded.binary, loaded.info
        kernel = self.kernel
        if launch.kernel not in (None, kernel.name):
            raise launch.error("kernel", f"is `{launch.kernel}`, but the kernel that was loaded is `{kernel.name}`")
        check_fit(self.binary, kernel, launch)
        self.target = self.binary.target
        self.simd = kernel.simd_size
        self.grid = _grid(loaded, launch)
        self.groups, self.local_size = self.grid.groups, self.grid.local_size
        self.threads_per_group = self.threads_of(self.local_size)
        """For the work groups that are loaded. Those at the edge of an uneven launch may have fewer than the rest."""
        if self.threads_per_group > self.target.max_threads_per_group:
            most = self.target.max_threads_per_group * self.simd
            raise launch.error("local", f"a work group of a SIMD{self.simd} kernel has at most {most} work items")
        private, scratch = _per_thread_sizes(kernel, self.target)
        self.max_threads = self._thread_slots(private, scratch)

        self.memory = Memory(self.target.address_bits)
        objects = {item: self.memory.allocate(f"buffer `{item.name}`", item.array.nbytes) for item in launch.buffers}
        for item, buffer in objects.items():
            buffer.write(0, item.to_bytes(copy=False))
        self.buffers = {item.name: buffer for item, buffer in objects.items()}
        self.private_buffer = self._per_thread("private memory", private)
        self.scratch_buffer = self._per_thread("scratch space", scratch)
        prints = any(slot.arg_type == "printf_buffer" for slot in kernel.payload_arguments)
        self.printf = PrintfBuffer(self.memory, math.prod(self.local_size)) if prints else None
        provided = {
            "private_base_stateless": self.private_buffer,
            "printf_buffer": self.printf.buffer if self.printf else None,
        }
        bindings = Bindings(self.target, kernel, launch, self.grid, objects, provided)
        self.bordered_images = bordered_images(self.binary, kernel, launch)
        self.unaddressed_samplers = frozenset(n for n, each in bindings.samplers.items() if each.addressing == "none")
        self.shared_bytes, self.shared_gaps = bindings.shared_bytes, bindings.shared_gaps
        if self.shared_bytes > (limit := self.target.max_shared_bytes):
            problem = f"{self.shared_bytes:,} bytes of local memory are past the limit of {limit:,}"
            raise launch.error("", problem)

        routine = debug.system_routine if debug else b""
        self.kernel_start = align(len(routine), _CODE_ALIGNMENT)
        code = routine.ljust(self.kernel_start, b"\0") + self._link()
        self.instructions = self.memory.allocate("instruction heap", len(code))
        self.instructions.write(0, code)
        self.debug_surface: BufferObject | None = None
        if debug:
            if debug.binding_table_index in bindings.surfaces:
                raise UnsupportedKernelError(f"kernel {kernel.name} leaves no binding table entry for the debugger")
            self.debug_surface = self.memory.allocate("debug surface", self.max_threads * debug.bytes_per_thread)
            bindings.surfaces[debug.binding_table_index] = buffer_state(self.target, self.debug_surface)
        dispatches = [
            Dispatch(
                target=self.target,
                kernel=kernel,
                first_group=block.first,
                groups=block.end,
                local_size=block.local_size,
                threads=self.threads_of(block.local_size),
                max_threads=self.max_threads,
                cross_thread=bindings.cross_thread(block.local_size),
                surfaces=bindings.surfaces,
                samplers=sampler_table(self.target, bindings.samplers),
                shared_bytes=self.shared_bytes,
                scratch=self.scratch_buffer,
                instructions=self.instructions,
                kernel_start=self.kernel_start,
                has_system_routine=debug is not None,
                enables_debugging=debug is not None and debug.enable,
            )
            for block in self.grid.blocks
        ]
        self.batch = write_batch(self.memory, *dispatches)

    def threads_of(self, local_size: Size) -> int:
        """How many threads a work group of this size takes."""
        return math.ceil(math.prod(local_size) / self.simd)

    def _thread_slots(self, private: int, scratch: int) -> int:
        """How many threads are resident at once, given the memory that each needs. It is a whole number of groups."""
        slots = min(_PRIVATE_SLOTS if private else _THREAD_SLOTS, _PER_THREAD_BUDGET // (private + scratch + 1))
        if slots < self.threads_per_group:
            need = self.threads_per_group * (private + scratch)
            raise UnsupportedKernelError(
                f"one work group of kernel {self.kernel.name} needs {need:,} bytes of private memory, "
                f"which is past the limit of {_PER_THREAD_BUDGET:,}"
            )
        return max(min(slots // self.threads_per_group, math.prod(self.groups)), 1) * self.threads_per_group

    def _per_thread(self, name: str, size: int) -> BufferObject | None:
        return self.memory.allocate(name, self.max_threads * size, per_thread=size) if size else None

    def _link(self) -> bytes:
        """Load the binary's constant and global data, and give the code of the kernel and of shared functions."""
        loaded = [(part, self.memory.allocate(f"section {part.name}", len(part.data))) for part in self.binary.data]
        self.data_addresses = {section.name: buffer.address for section, buffer in loaded}
        constants = ConstantVariables(self.binary.data)
        copies = {name: self.memory.allocate(name, symbol.size) for name, (_, symbol) in constants.symbols.items()}
        addresses = self.data_addresses | {name: buffer.address for name, buffer in copies.items()}
        texts, end = (self.kernel.text, *self.binary.library), self.kernel_start
        for text in texts:
            addresses[text.name] = end
            end += len(text.data)
        for section, buffer in loaded:
            buffer.write(0, constants.redirected(section).linked(addresses))
        for name, (section, symbol) in constants.symbols.items():
            copies[name].write(0, self.memory.read(addresses[section.name] + symbol.offset, symbol.size))
        return b"".join(constants.redirected(text).linked(addresses) for text in texts)


def _grid(loaded: LoadedKernel, launch: Launch) -> NDRange:
    required = loaded.info.required_work_group_size
    if loaded.info.nir is not None:
        return whole_groups(launch, required)
    grid = NDRange.of(launch, required)
    if not grid.is_even and not allows_uneven_groups(loaded.binary.build_options):
        raise launch.error(
            "global_size",
            f"is no multiple of the work-group size {list(grid.local_size)}, which OpenCL allows only in a kernel "
            "that is built with -cl-std=CL2.0 or later, and without -cl-uniform-work-group-size",
        )
    return grid


def _per_thread_sizes(kernel: Kernel, target: Target) -> tuple[int, int]:
    """The bytes of private memory and of scratch space that each thread gets."""
    sizes = {"global": 0, "scratch": 0}
    for buffer in kernel.per_thread_memory_buffers:
        if buffer.type not in sizes:
            raise UnsupportedKernelError(f"kernel {kernel.name} needs per-thread memory of type `{buffer.type}`")
        sizes[buffer.type] += buffer.size * (kernel.simd_size if buffer.type == "global" else 1)
    if sizes["scratch"] > target.max_scratch_bytes:
        most = f"{target.max_scratch_bytes >> 20} MiB"
        raise UnsupportedKernelError(f"kernel {kernel.name} needs more than {most} of scratch space for each thread")
    scratch = min(size for size in (0, *scratch_sizes(target)) if size >= sizes["scratch"])
    return sizes["global"], scratch

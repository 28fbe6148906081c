"""Small kernels written as machine instructions, for testing one behaviour of the device at a time.

Local ids are in r1. Every kernel has the buffer `data` at binding table index 0, and may have an image at index 1.
"""

import numpy as np

from irval.backend_gen.binary import Binary, Kernel
from irval.backend_gen.binary.model import MemoryBuffer, NirInterface, NirSurface, PayloadArgument, text_section
from irval.backend_gen.isa import Instruction, Message, Msg, Op, Target, Type, assemble, grf, imm, send
from irval.backend_gen.isa.operands import File, arf
from irval.device import Job, make_launch
from irval.device.runtime.loader import LoadedKernel
from irval.launch.model import Buffer

LOCAL_ID = grf(1, Type.UW)
GROUP_ID = grf(0).scalar(1)


class Assembler:
    """`a.add(dst, x, y, saturate=True)` appends a SIMD8 instruction; `a.and_` and `a.if_` dodge the keywords."""

    def __init__(self, target=Target.SKL):
        self.target = target
        self.items = []

    def __getattr__(self, name):
        op = Op[name.rstrip("_").upper()]

        def emit(dst=None, *sources, size=8, **options):
            kind = dst.type if dst else Type.UD
            sources = tuple(imm(each, kind) if isinstance(each, int | float) else each for each in sources)
            self.items.append(Instruction(op, size, dst, sources, **options))

        return emit

    def place(self, label):
        self.items.append(label)

    def message(self, kind, payload, mlen=1, dst=None, rlen=0, header=False, no_mask=False, **fields):
        message = Message(kind, mlen, rlen, header, **{"bti": 0} | fields)
        self.items.append(send(message, self.target, 8, dst, payload, no_mask=no_mask))

    def address(self, index):
        """Puts the byte offset of dword `index` in r120."""
        self.mov(grf(120), index)
        self.shl(grf(120), grf(120), 2)

    def load(self, dst, index=LOCAL_ID, bti=0):
        self.address(index)
        self.message(Msg.UNTYPED_READ, grf(120), 1, dst, 1, bti=bti)

    def store(self, value, index=LOCAL_ID, bti=0):
        self.address(index)
        self.mov(grf(121, value.type if value.type.size == 4 else Type.UD), value)
        self.message(Msg.UNTYPED_WRITE, grf(120), 2, bti=bti)

    def barrier(self):
        self.message(Msg.BARRIER, grf(0), no_mask=True)
        self.wait(None, arf(File.N), size=1, no_mask=True)

    def code(self):
        return assemble(self.items, self.target).code

    def kernel(self):
        end = send(Message(Msg.END_OF_THREAD), self.target, 8, None, grf(127), no_mask=True, eot=True)
        return kernel_of(assemble([*self.items, end], self.target).code, self.target)

    def job(self, data, local=8, groups=1, image=None, **options):
        return Job(self.kernel(), launch_of(data, local, groups, image), **options)

    def run(self, data, **options):
        return self.job(data, **options).finish()["data"]


def kernel_of(code, target):
    kernel = Kernel(
        "test",
        text_section("test", code),
        8,
        slm_size=256,
        barrier_count=1,
        per_thread_payload_arguments=(PayloadArgument("local_id", 0, 96),),
        per_thread_memory_buffers=(MemoryBuffer("scratch", "single_space", 2048),),
        nir=NirInterface((NirSurface("ssbo", 0, 0), NirSurface("image", 0, 1, optional=True))),
    )
    return LoadedKernel(Binary(target, (kernel,)), kernel)


def launch_of(data, local=8, groups=1, image=None):
    ssbo, images = {0: Buffer("data", data)}, {0: image} if image else {}
    return make_launch(groups=(groups, 1, 1), local=(local, 1, 1), ssbo=ssbo, image=images)


def words(*values):
    return np.array(values, np.int64).astype(np.uint32)


def zeros(count=8):
    return np.zeros(count, np.uint32)

"""A pyopencl host with a function for each scenario: kernel_host.py SCENARIO..., in a folder that the test fills."""

import ctypes
import os
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest

COPIED = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
OPTIONS = ["-I", "include", "-DSTEP=2", "-cl-kernel-arg-info"]

# Another front end's SPIR-V: it names nothing, and its entry point holds the code.
FOREIGN = """
OpCapability Addresses
OpCapability Kernel
OpCapability Int64
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %k "put"
OpDecorate %value SpecId 7
%void = OpTypeVoid
%int = OpTypeInt 32 0
%pointer = OpTypePointer CrossWorkgroup %int
%type = OpTypeFunction %void %pointer %int %int
%value = OpSpecConstant %int 5
%k = OpFunction %void None %type
%array = OpFunctionParameter %pointer
%index = OpFunctionParameter %int
%unused = OpFunctionParameter %int
%entry = OpLabel
%place = OpInBoundsPtrAccessChain %pointer %array %index
OpStore %place %value
OpReturn
OpFunctionEnd
"""

warnings.simplefilter("ignore")
context = cl.Context(cl.get_platforms()[0].get_devices())
[device] = context.devices
queue = cl.CommandQueue(context)


def built():
    return cl.Program(context, Path("cl/kernels.cl").read_text()).build(OPTIONS, cache_dir=False)


def buffer(values):
    return cl.Buffer(context, COPIED, hostbuf=np.array(values, np.int32))


def read(memory):
    array = np.empty(memory.size // 4, np.int32)
    cl.enqueue_copy(queue, array, memory)
    return array.tolist()


def fails(code):
    return pytest.raises(cl.Error, match=code)


def arguments():
    program = built()
    assert "kernels.cl:2:2: warning: noticed" in program.get_build_info(device, cl.program_build_info.LOG)
    whole = buffer([0] * 128)
    program.alias(queue, (1,), None, whole, whole)
    assert read(whole)[:2] == [2, 2]
    program.alias(queue, (1,), None, whole.get_sub_region(128, 256), whole.get_sub_region(256, 256))
    assert read(whole)[64:66] == [2, 2]
    out = buffer([0] * 6)
    pair = np.array((3, 4), np.dtype([("a", "i1"), ("b", "i4")], align=True))
    program.mixed(queue, (4,), (2,), out, None, cl.LocalMemory(8), pair, np.float32(np.inf), global_offset=(2,))
    assert read(out) == [0, 0, 10, 9, 12, 11]


def queries():
    kernel = cl.Kernel(built(), "mixed")
    info, group = cl.kernel_arg_info, cl.kernel_work_group_info
    assert (kernel.num_args, kernel.attributes) == (5, "reqd_work_group_size(2,1,1) vec_type_hint(int4)")
    assert [kernel.get_arg_info(1, each) for each in (info.NAME, info.TYPE_NAME)] == ["absent", "int*"]
    qualifiers = cl.kernel_arg_type_qualifier
    assert kernel.get_arg_info(1, info.TYPE_QUALIFIER) == qualifiers.CONST | qualifiers.RESTRICT
    assert kernel.get_arg_info(2, info.ADDRESS_QUALIFIER) == cl.kernel_arg_address_qualifier.LOCAL
    kernel.set_arg(2, cl.LocalMemory(24))
    assert kernel.clone().get_work_group_info(group.LOCAL_MEM_SIZE, device) == 24
    with fails("INVALID_ARG_SIZE"):
        kernel.set_arg(4, np.float64(1))
    with fails("INVALID_KERNEL_ARGS"):
        cl.enqueue_nd_range_kernel(queue, kernel, (4,), (2,))
    with fails("INVALID_WORK_GROUP_SIZE"):
        cl.enqueue_nd_range_kernel(queue, kernel, (4,), (4,))
    with fails("INVALID_BUILD_OPTIONS"):
        cl.Program(context, "").build("-fast", cache_dir=False)
    with fails("(?s)BUILD_PROGRAM_FAILURE.*program-......\\.cl:2:1: error"):
        cl.Program(context, "\nwrong").build(cache_dir=False)
    with fails("INVALID_BINARY"):
        cl.Program(context, [device], [b"\x7fELF"])


def spirv():
    il = subprocess.run(
        ["spirv-as", "--target-env", "spv1.2", "-o", "-", "-"], input=FOREIGN.encode(), stdout=subprocess.PIPE
    ).stdout
    program = cl._cl._create_program_with_il(context, il)
    value = ctypes.c_int(9)
    specialise = ctypes.CDLL("libOpenCL.so.1").clSetProgramSpecializationConstant
    assert specialise(ctypes.c_void_p(program.int_ptr), 7, ctypes.c_size_t(4), ctypes.byref(value)) == 0
    program.build(b"")
    kernel, out = cl.Kernel(program, "put"), buffer([0, 0])
    kernel(queue, (3,), (2,), out, np.int32(1), np.int32(0)).wait()  # SPIR-V may have uneven groups.
    assert read(out) == [0, 9]
    kernel(queue, (1,), None, out, np.int32(2), np.int32(0))
    with fails("INVALID_VALUE"):
        cl._cl._create_program_with_il(context, il[:-6])


def faults():
    [saved] = built().binaries
    shutil.rmtree("include")
    os.chdir("cl")
    kernel, out = cl.Kernel(cl.Program(context, [device], [saved]).build(), "overrun"), buffer([0] * 4)
    print([kernel(queue, (5,), None, out).command_execution_status for _ in range(3)])


def unset():
    program, size = built(), 16
    half_set, copy, out = (cl.Buffer(context, cl.mem_flags.READ_WRITE, size) for _ in range(3))
    program.overrun(queue, (2,), None, half_set)
    cl.enqueue_copy(queue, copy, half_set)
    for count in (2, 3, 4):
        program.decide(queue, (count,), None, copy, out)


def includes():
    os.mkdir("empty")
    names = "../include/up.h", Path("include/absolute.h").absolute(), "kernel.cl"
    text = "".join(f'#include "{name}"\n' for name in names)
    cl.Program(context, text).build("-I empty", cache_dir=False).put(queue, (1,), None, buffer([0]))


def flags():
    count, zeros = built().count, np.zeros(8, np.int32)
    count(queue, (1,), None, cl.Buffer(context, cl.mem_flags.READ_WRITE, 4), buffer(zeros))
    read_only, write_only = (
        cl.Buffer(context, each | cl.mem_flags.COPY_HOST_PTR, hostbuf=zeros)
        for each in (cl.mem_flags.READ_ONLY, cl.mem_flags.WRITE_ONLY)
    )
    count(queue, (1,), None, buffer([0]), write_only)
    count(queue, (2,), None, read_only, write_only)


for scenario in sys.argv[1:]:
    globals()[scenario]()

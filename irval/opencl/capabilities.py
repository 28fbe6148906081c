"""What the device says that it can do. The compiler has more extensions than these, which the device cannot run."""

from irval.backend_gen.isa.targets import Target

OPENCL_VERSION = (3, 0)
C_VERSIONS = ((1, 0), (1, 1), (1, 2), (3, 0))
IL_VERSIONS = ((1, 0), (1, 1), (1, 2))
"""Of SPIR-V."""

EXTENSIONS = (
    "cl_khr_3d_image_writes",
    "cl_khr_byte_addressable_store",
    "cl_khr_create_command_queue",
    "cl_khr_fp16",
    "cl_khr_fp64",
    "cl_khr_global_int32_base_atomics",
    "cl_khr_global_int32_extended_atomics",
    "cl_khr_icd",
    "cl_khr_il_program",
    "cl_khr_int64_base_atomics",
    "cl_khr_int64_extended_atomics",
    "cl_khr_local_int32_base_atomics",
    "cl_khr_local_int32_extended_atomics",
    "cl_khr_subgroups",
)
C_FEATURES = (
    "__opencl_c_3d_image_writes",
    "__opencl_c_atomic_order_acq_rel",
    "__opencl_c_atomic_order_seq_cst",
    "__opencl_c_atomic_scope_all_devices",
    "__opencl_c_atomic_scope_device",
    "__opencl_c_fp64",
    "__opencl_c_generic_address_space",
    "__opencl_c_images",
    "__opencl_c_int64",
    "__opencl_c_read_write_images",
    "__opencl_c_subgroups",
    "__opencl_c_work_group_collective_functions",
)

NARROWEST_SIMD = 8
MAX_WORK_GROUP_SIZE = Target.max_threads_per_group * NARROWEST_SIMD
"""It holds for every kernel, whatever width the compiler chooses."""
BASE_ALIGNMENT = 128
"""Where a sub-buffer may start. It is the size of `long16`, the largest type."""

# The least that the specification allows. Together they stay within the entries of a binding table.
MAX_READ_IMAGES = 128
MAX_WRITE_IMAGES = 64
MAX_CONSTANT_ARGS = 8
MAX_SAMPLERS = 16
MAX_PARAMETER_BYTES = 1024

// Each work item reads a few words of `in` and has 32 words of `out` to itself.
#pragma OPENCL FP_CONTRACT OFF
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define KERNEL(name) __kernel void name(__global const uint *in, __global uint *out)
#define ID ((uint)get_global_id(0))
#define LID ((uint)get_local_id(0))
#define SIZE 40
#define IN(n) in[(ID * 7 + (n)) & 1023]
#define LONG(n) upsample(IN(n), IN((n) + 1))
#define REAL(n) ((float)((int)IN(n) >> 12) * 0.0009765625f)
#define OUT(n) out[ID * 32 + (n)]
#define OUT_FLOAT(n, x) OUT(n) = as_uint((float)(x))
#define OUT_LONG(n, x) ((__global ulong *)out)[ID * 16 + (n) / 2] = (x)
#define OUT_DOUBLE(n, x) OUT_LONG(n, as_ulong((double)(x)))

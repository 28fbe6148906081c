#include "common.h"

#define INTEGER_BUILTINS(name, type)                                                   \
    KERNEL(name)                                                                       \
    {                                                                                  \
        type a = IN(0), b = IN(1), c = IN(2);                                          \
        OUT(0) = add_sat(a, b); OUT(1) = sub_sat(a, b); OUT(2) = hadd(a, b);           \
        OUT(3) = rhadd(a, b); OUT(4) = abs(a); OUT(5) = abs_diff(a, b);                \
        OUT(6) = mul_hi(a, b); OUT(7) = mad_sat(a, b, c); OUT(8) = clz(a);             \
        OUT(9) = popcount(a); OUT(10) = min(a, max(b, c)); OUT(11) = a >> (b & 7);     \
        OUT(12) = a / (b >> 1 & 0x3f | 2); OUT(13) = a % (b >> 1 & 0x3f | 2);          \
        OUT(14) = a / 7; OUT(15) = bitselect(a, b, c); OUT(16) = (type)(0u - a) < b;   \
        OUT(17) = convert_char_sat(a); OUT(18) = convert_ushort_sat(a); OUT_FLOAT(19, a); \
        OUT(20) = (int)abs(a) >> 3; OUT_FLOAT(21, abs(a)); OUT(22) = (type)(0u - a);   \
        OUT(23) = (uint)b - a; OUT_LONG(24, (long)b - a);                              \
    }

INTEGER_BUILTINS(chars, char)
INTEGER_BUILTINS(unsigned_shorts, ushort)
INTEGER_BUILTINS(shorts, short)
INTEGER_BUILTINS(ints, int)
INTEGER_BUILTINS(unsigned_ints, uint)

KERNEL(longs)
{
    long a = LONG(0), b = LONG(2);
    ulong u = a, v = b;
    OUT_LONG(0, u * v); OUT_LONG(2, mul_hi(u, v)); OUT_LONG(4, mul_hi(a, b));
    OUT_LONG(6, add_sat(a, b)); OUT_LONG(8, sub_sat(u, v)); OUT_LONG(10, a >> (b & 63));
    OUT_LONG(12, u >> (v & 63)); OUT_LONG(14, u / (v >> (a & 63) | 1)); OUT_LONG(16, a % (b >> 20 & ~1L | 2));
    OUT_LONG(18, min(a, b) ^ max(u, v)); OUT_LONG(20, abs(a)); OUT_DOUBLE(22, u);
    OUT_LONG(28, abs(a) + v);
    OUT_FLOAT(24, a); OUT(25) = clz(u) + 64 * popcount(a); OUT(26) = convert_int_sat(a >> 28);
    OUT(27) = (a < b) + 2 * (u < v) + 4 * (a < -5);
}

KERNEL(conversions)
{
    int i = IN(0);
    float x = REAL(1);
    OUT_FLOAT(0, convert_float_rtz(i)); OUT_FLOAT(1, convert_float_rtp(i)); OUT_FLOAT(2, convert_float_rtn(IN(2)));
    OUT(3) = convert_int_rte(x); OUT(4) = (int)floor(x); OUT(5) = convert_uchar_sat_rtp(x);
    OUT(6) = convert_short_sat(x * 100); OUT_LONG(8, convert_long(x * 1e9f));
    OUT_FLOAT(10, round(x)); OUT_FLOAT(11, rint(x)); OUT_FLOAT(12, copysign(ceil(x), REAL(3)));
    __global half *halves = (__global half *)&OUT(14);
    vstore_half_rte(x, 0, halves); vstore_half_rtz(x, 1, halves);
    vstore_half_rtp(x, 2, halves); vstore_half_rtn(x, 3, halves);
    OUT_FLOAT(16, vload_half(1, halves));
    OUT_FLOAT(17, fma(x, REAL(4), REAL(5))); OUT_FLOAT(18, ldexp(x, i % 9)); OUT(19) = ilogb(x + 2048);
}

KERNEL(doubles)
{
    double a = (double)(long)LONG(0) * 0x1p-50 + 0.1, b = (double)LONG(2) * 0x1p-60 + 0.3;
    OUT_DOUBLE(0, a / b); OUT_DOUBLE(2, sqrt(b)); OUT_DOUBLE(4, fma(a, b, 0.7)); OUT_DOUBLE(6, floor(a));
    OUT_DOUBLE(8, fmin(a, b)); OUT_LONG(10, (long)(a * 1e12)); OUT_DOUBLE(12, a * 1e-300 / (b * 1e15));
    OUT_DOUBLE(14, sqrt(b * 1e300)); OUT_FLOAT(16, a); OUT(17) = a > b; OUT_DOUBLE(18, rint(a));
}

"""Recipes, in the language of `recipes`, for 64-bit operands.

Integers are worked on in halves: `lo(x)` and `hi(x)`, which `pair` joins. Doubles have hardware for adding,
multiplying, comparing and selecting, and the rest is built from that.
"""

_INTEGERS = {
    **{op: f"pair({op}(lo(a), lo(b)), {op}(hi(a), hi(b)))" for op in ("iand", "ior", "ixor")},
    "inot": "pair(~lo(a), ~hi(a))",
    "iadd": "s = lo(a) + lo(b); pair(s, hi(a) + hi(b) + b2i32(s < lo(a)))",
    "isub": "pair(lo(a) - lo(b), hi(a) - hi(b) - b2i32(lo(a) < lo(b)))",
    "ineg": "K(0) - a",
    "iabs": "s = ishr(a, 63); (a ^ s) - s",
    "imul": "pair(lo(a) * lo(b), umul_high(lo(a), lo(b)) + lo(a) * hi(b) + hi(a) * lo(b))",
    "umul_high": "m = umul_2x32_64(hi(a), lo(b)) + u2u64(umul_high(lo(a), lo(b)));"
    "umul_2x32_64(hi(a), hi(b)) + (m >> 32) + (umul_2x32_64(lo(a), hi(b)) + u2u64(lo(m)) >> 32)",
    "imul_high": "umul_high(a, b) - (ishr(a, 63) & b) - (ishr(b, 63) & a)",
    "udiv": "0 if b == 0 else long_division(a, b)[0]",
    "umod": "0 if b == 0 else long_division(a, b)[1]",
    "idiv": "s = ishr(a ^ b, 63); (udiv(iabs(a), iabs(b)) ^ s) - s",
    "irem": "s = ishr(a, 63); (umod(iabs(a), iabs(b)) ^ s) - s",
    # One round of long division. The dividend `a` shifts into the remainder `b`, and the quotient in behind it.
    "division_step": "r = b << 1 | a >> 63; fits = uge(r, c) | ilt(hi(b), 0);"
    "a << 1 | b2i64(fits), r - c if fits else r",
    "ieq": "(lo(a) == lo(b)) & (hi(a) == hi(b))",
    "ine": "(lo(a) != lo(b)) | (hi(a) != hi(b))",
    "ult": "lo(a) < lo(b) if hi(a) == hi(b) else hi(a) < hi(b)",
    "ilt": "lo(a) < lo(b) if hi(a) == hi(b) else ilt(hi(a), hi(b))",
    "uge": "~(a < b)",
    "ige": "~ilt(a, b)",
    "umin": "a if a < b else b",
    "umax": "b if a < b else a",
    "imin": "a if ilt(a, b) else b",
    "imax": "b if ilt(a, b) else a",
    "ishl": "low = lo(a) << b; pair(0, low) if b & 32 != 0 else pair(low, hi(a) << b | lo(a) >> 1 >> ~b)",
    "ushr": "high = hi(a) >> b; pair(high, 0) if b & 32 != 0 else pair(shfr(hi(a), lo(a), b), high)",
    "ishr": "high = ishr(hi(a), b); i2i64(high) if b & 32 != 0 else pair(shfr(hi(a), lo(a), b), high)",
    "bit_count": "bit_count(lo(a)) + bit_count(hi(a))",
    "find_lsb": "umin(find_lsb(lo(a)), find_lsb(hi(a)) | 32)",
    "ufind_msb": "ufind_msb(lo(a)) if hi(a) == 0 else ufind_msb(hi(a)) + 32",
    "bitfield_reverse": "pair(bitfield_reverse(hi(a)), bitfield_reverse(lo(a)))",
}

_CONVERSIONS = {
    "u64_to_f64": "ffma(u2f64(hi(a)), 2.0**32, u2f64(lo(a)))",
    "i64_to_f64": "ffma(i2f64(hi(a)), 2.0**32, u2f64(lo(a)))",
    # The top 32 bits decide the rounding, with one sticky bit for all below them.
    "u64_to_f32": "n = uclz(hi(a)); x = a << n; fmul(u2f32(hi(x) | b2i32(lo(x) != 0)), 159 - n << 23)",
    "i64_to_f32": "u2f32(iabs(a)) | hi(a) & 1 << 31",
    # By way of a single that is rounded to odd.
    "f64_to_f16": "f = f2f32(a); back = f2f64(f); f2f16(f - b2i32(flt(fabs(a), fabs(back))) | b2i32(fneo(a, back)))",
}

_DOUBLES = {
    "with_sign": "pair(lo(a), hi(a) | hi(b) & 1 << 31)",
    "rounded": "x = fabs(a); fadd(fadd(x, 2.0**52), -(2.0**52)) if flt(x, 2.0**52) else x",
    "fround_even": "with_sign(rounded(a), a)",
    "ftrunc": "r = rounded(a); with_sign(fadd(r, -1.0) if flt(fabs(a), r) else r, a)",
    "ffloor": "r = fround_even(a); fadd(r, -1.0) if flt(a, r) else r",
    "fceil": "fneg(ffloor(fneg(a)))",
    "ffract": "fsub(a, ffloor(a))",
    # Both operands are scaled so that a single can seed Newton's method. The seed alone settles 0, inf and NaN.
    "fdiv": "scale = pair(0, 0x7FD00000 - umin(hi(b) & 0x7FF00000, 0x7FC00000));"
    "n = fmul(a, scale); m = fmul(b, scale); seed = f2f64(frcp(f2f32(m)));"
    "r = ffma(ffma(fneg(m), seed, 1.0), seed, seed); r = ffma(ffma(fneg(m), r, 1.0), r, r);"
    "q = fmul(n, r); q = ffma(ffma(fneg(m), q, n), r, q); q if flt(0.0, fabs(q)) else fmul(n, seed)",
    "frcp": "fdiv(1.0, a)",
    # Goldschmidt's method, on the operand less an even power of two.
    "fsqrt": "e = umin(hi(a) & 0x7FE00000, 0x7FC00000); m = fmul(a, pair(0, 0x7FD00000 - e));"
    "y = f2f64(frsq(f2f32(m))); g = fmul(m, y); h = fmul(y, 0.5);"
    "r = ffma(fneg(h), g, 0.5); g = ffma(g, r, g); h = ffma(h, r, h);"
    "g = ffma(ffma(fneg(g), g, m), h, g); g = ffma(ffma(fneg(g), g, m), h, g);"
    "fmul(g, pair(0, (e >> 1) + 0x20000000)) if flt(0.0, g) else f2f64(fsqrt(f2f32(m)))",
    "frsq": "frcp(fsqrt(a))",
    "fexp2": "f2f64(fexp2(f2f32(a)))",
    "flog2": "f2f64(flog2(f2f32(a)))",
}

WIDE = _INTEGERS | _CONVERSIONS | _DOUBLES

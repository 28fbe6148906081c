"""What each ALU opcode that the hardware lacks is made of.

A recipe is in Python's syntax: assignments, then the result, or a tuple if that is a vector. `a` to `d` are the
operands. Calls are other opcodes or recipes, operators are the integer opcodes (`>>` and `<` are unsigned), and
`x if c else y` is `bcsel`. A literal takes its size from the operands beside it, or else has 32 bits.

    N, TOP      the opcode's bit size, and its highest bit
    M, BIAS     the mantissa bits and exponent bias of a float of that size
    K(x)        the literal x in N bits
    uN(x)       the integer x, cut or zero-extended to N bits
    fN(x)       the float x as an N-bit float; ufN(x) is the same for an unsigned integer
"""

from collections.abc import Iterable
from functools import reduce

_WIDTHS = (2, 3, 4, 5, 8, 16)


def _chain(op: str, terms: Iterable[str]) -> str:
    return reduce(f"{op}({{}}, {{}})".format, terms)


def _across(op: str, each: str, width: int) -> str:
    """`each` of the matching components of `a` and `b`, combined from last to first as Mesa does."""
    return _chain(op, (f"{each}(a[{n}], b[{n}])" for n in reversed(range(width))))


def _packed(bits: int, fields: Iterable[str]) -> str:
    return " | ".join(f"{field} << {n * bits}" for n, field in enumerate(fields))


def _each(template: str, count: int) -> list[str]:
    return [template.format(n) for n in range(count)]


def _products(first: str, second: str, bits: int) -> list[str]:
    return _each(f"extract_{first}{bits}(a, {{0}}) * extract_{second}{bits}(b, {{0}})", 32 // bits)


def _float8_dot(first: str, second: str) -> str:
    steps = _each(f"c = ffma({first}2f(u2u8(a >> 8 * {{0}})), {second}2f(u2u8(b >> 8 * {{0}})), c); ", 4)
    return "".join(steps) + "c"


_INTEGERS = {
    "isub": "a + -b",
    "iadd3": "a + b + c",
    "isign": "imax(imin(a, 1), -1)",
    "iadd_sat": "s = a + b; ishr(a, N - 1) ^ TOP - 1 if ilt((a ^ s) & (b ^ s), 0) else s",
    "isub_sat": "s = a - b; ishr(a, N - 1) ^ TOP - 1 if ilt((a ^ b) & (a ^ s), 0) else s",
    "uadd_sat": "a + umin(b, ~a)",
    "usub_sat": "a - umin(a, b)",
    "uadd_carry": "uN(b2i32(a + b < a))",
    "usub_borrow": "uN(b2i32(a < b))",
    "uabs_isub": "imax(a, b) - imin(a, b)",
    "uabs_usub": "umax(a, b) - umin(a, b)",
    "ihadd": "(a & b) + ishr(a ^ b, 1)",
    "uhadd": "(a & b) + ((a ^ b) >> 1)",
    "irhadd": "(a | b) - ishr(a ^ b, 1)",
    "urhadd": "(a | b) - ((a ^ b) >> 1)",
    "uadd64_32": "unpack_64_2x32(pair(a, b) + u2u64(c))",
    # Multiplying and dividing.
    **dict.fromkeys(("amul", "imul24_relaxed", "umul24_relaxed"), "a * b"),
    **dict.fromkeys(("imad", "umad24_relaxed"), "a * b + c"),
    **dict.fromkeys(("umul_low", "umul_16x16"), "(a & 0xFFFF) * (b & 0xFFFF)"),
    "imul24": "ishr(a << 8, 8) * ishr(b << 8, 8)",
    "umul24": "(a & 0xFFFFFF) * (b & 0xFFFFFF)",
    "umad24": "umul24(a, b) + c",
    "imul_32x16": "a * extract_i16(b, 0)",
    "umul_32x16": "a * (b & 0xFFFF)",
    "imadsh_mix16": "((a & 0xFFFF) * (b >> 16) << 16) + c",
    "imul_2x32_64": "pair(a * b, imul_high(a, b))",
    "umul_2x32_64": "pair(a * b, umul_high(a, b))",
    "umad64_32": "unpack_64_2x32(umul_2x32_64(a, b) + pair(c, d))",
    "imod": "r = irem(a, b); r + b if (r != 0) & ilt(a ^ b, 0) else r",
    "udiv_aligned_4": "a >> 2",
    # Dot products and distances.
    **{
        f"{name}dot_4x8_{kinds[0]}add{suffix}": f"{add}({' + '.join(_products(*kinds, 8))}, c)"
        for name, kinds in (("s", ("i", "i")), ("u", ("u", "u")), ("su", ("i", "u")))
        for suffix, add in (("", "iadd"), ("_sat", f"{kinds[0]}add_sat"))
    },
    "sdot_2x16_iadd": " + ".join([*_products("i", "i", 16), "c"]),
    "udot_2x16_uadd": " + ".join([*_products("u", "u", 16), "c"]),
    "udot_2x16_uadd_sat": _chain("uadd_sat", [*_products("u", "u", 16), "c"]),
    "sdot_2x16_iadd_sat": "u2u32(imax(imin({}, 2**31 - 1), -2**31))".format(
        " + ".join(f"i2i64({term})" for term in [*_products("i", "i", 16), "c"])
    ),
    "byte_distance": "uabs_usub(extract_u8(u2u32(a), c), extract_u8(u2u32(b), c))",
    "sad_u8x4": f"c + uN({' + '.join(_each('byte_distance(u2u32(a), b, {})', 4))})",
    "msad_4x8": " + ".join([*_each("(byte_distance(a, b, {0}) if extract_u8(a, {0}) != 0 else 0)", 4), "c"]),
    "mqsad_4x8": ", ".join(_each("msad_4x8(a, shfr(b[1], b[0], 8 * {0}), c[{0}])", 4)),
    # Shifts and bits.
    "urol": "a << b | a >> -b",
    "uror": "a >> b | a << -b",
    "shfr": "b >> c | a << 1 << ~c",
    "bitz": "a >> b & 1 == 0",
    "bitnz": "a >> b & 1 != 0",
    "ufind_msb": "31 - uclz(u2u32(a))",
    "ifind_msb": "ufind_msb(a ^ ishr(a, N - 1))",
    "ufind_msb_rev": "x = u2u32(a); -1 if x == 0 else uclz(x)",
    "ifind_msb_rev": "ufind_msb_rev(a ^ ishr(a, N - 1))",
    "bitfield_select": "a & b | ~a & c",
    "bfm": "(1 << a) - 1 << b",
    "bfi": "bitfield_select(a, b << find_lsb(a), c)",
    "field_fits": "(b < N + 1) & (c < N + 1 - b) & (c != 0)",
    "ubfe": "a >> b & (1 << c) - 1",
    "ibfe": "n = umin(c & 31, 32 - (b & 31)); 0 if n == 0 else ishr(a << -(b + n), -n)",
    "ubitfield_extract": "a << -(b + c) >> -c if field_fits(a, b, c) else 0",
    "ibitfield_extract": "ishr(a << -(b + c), -c) if field_fits(a, b, c) else 0",
    "bitfield_insert": "bitfield_select(K(-1) >> -d << c, b << c, a) if field_fits(a, c, d) else a if d == 0 else 0",
    "extract_u8": "a >> u2u32(b) * 8 & 0xFF",
    "extract_u16": "a >> u2u32(b) * 16 & 0xFFFF",
    "extract_i8": "ishr(a << N - 8 - u2u32(b) * 8, N - 8)",
    "extract_i16": "ishr(a << N - 16 - u2u32(b) * 16, N - 16)",
    "insert_u8": "(a & 0xFF) << u2u32(b) * 8",
    "insert_u16": "(a & 0xFFFF) << u2u32(b) * 16",
    "spread": "a = (a | a << 8) & 0x00FF00FF; a = (a | a << 4) & 0x0F0F0F0F; a = (a | a << 2) & 0x33333333;"
    "(a | a << 1) & 0x55555555",
    "interleave": "spread(u2u32(a) & 0xFFFF) | spread(u2u32(b) & 0xFFFF) << 1",
}

_FLOATS = {
    "fsub": "fadd(a, fneg(b))",
    "ffma_weak": "ffma(a, b, c)",
    "fmad": "fadd(fmul(a, b), c)",
    "fcanonicalize": "fmul(a, 1.0)",
    "fmulz": "0.0 if feq(a, 0.0) | feq(b, 0.0) else fmul(a, b)",
    "fmadz": "fadd(fmulz(a, b), c)",
    "ffmaz": "fadd(c, 0.0) if feq(a, 0.0) | feq(b, 0.0) else ffma(a, b, c)",
    # The rounding error of a tiny product is found at a larger scale, where it cannot underflow.
    "fmul_rtz": "p = fmul(a, b); k = 2.0**100 if flt(fabs(p), 2.0**-100) else 1.0; x = fabs(a); y = fabs(b);"
    "p - 1 if flt(ffma(fmul(fmin(x, y), k), fmax(x, y), fneg(fmul(fabs(p), k))), 0.0) else p",
    "flrp": "fadd(fmul(a, fsub(1.0, c)), fmul(b, c))",
    "fmod": "fsub(a, fmul(b, fN(ffloor(f2f32(fdiv(a, b))))))",
    "frem": "fsub(a, fmul(b, fN(ftrunc(f2f32(fdiv(a, b))))))",
    "fsign": "a & TOP | K(1.0) if flt(0.0, fabs(a)) else a if feq(a, a) else 0",
    "fsat_signed": "fmin(fmax(a, -1.0), 1.0)",
    "fclamp_pos": "fmax(a, 0.0)",
    "fsin_normalized_2_pi": "fsin(fmul(fsub(a, fround_even(a)), 6.283185307179586))",
    "fcos_normalized_2_pi": "fcos(fmul(fsub(a, fround_even(a)), 6.283185307179586))",
    **{f"fdot{n}{suffix}": _across("fadd", "fmul", n) for n in _WIDTHS for suffix in ("", "_replicated")},
    **dict.fromkeys(("fdph", "fdph_replicated"), _chain("fadd", [*_each("fmul(a[{0}], b[{0}])", 3), "b[3]"])),
    **{f"fsum{n}": _chain("fadd", _each("a[{}]", n)) for n in (2, 3, 4)},
    # Exponents. `lifted` brings a denormal into the normal range.
    "is_tiny": "flt(fabs(a), 2.0 ** (1 - BIAS))",
    "is_scalable": "fisfinite(a) & fneu(a, 0.0)",
    "lifted": "fmul(a, 2.0**M) if is_tiny(a) else a",
    "frexp_exp": "u2u32(lifted(a) << 1 >> M + 1) + (1 - BIAS - M if is_tiny(a) else 1 - BIAS) if is_scalable(a) else 0",
    "frexp_sig": "lifted(a) & TOP + (1 << M) - 1 | K(0.5) if is_scalable(a) else a",
    "ldexp": "e = frexp_exp(a) + imax(imin(b, 4096), -4096);"
    "frexp_sig(a) + (uN(e) << M) if is_scalable(a) & (e + (BIAS - 2) < 2 * BIAS) else a & TOP",
    "fquantize2f16": "a & TOP if flt(fabs(a), 2.0**-14) else fN(f2f16(a))",
}

_CONDITIONS = {
    "fneo": "flt(a, b) | flt(b, a)",
    "fequ": "~fneo(a, b)",
    "fltu": "~fge(a, b)",
    "fgeu": "~flt(a, b)",
    "ford": "feq(a, a) & feq(b, b)",
    "funord": "fneu(a, a) | fneu(b, b)",
    "fisfinite": "flt(fabs(a), 1e999)",
    "fisnormal": "fisfinite(a) & ~is_tiny(a)",
    **{f"s{name[:2]}": f"fN(b2f32(f{name}(a, b)))" for name in ("lt", "ge", "eq", "neu")},
    **{f"ball_{op}ual{n}": _across("iand", op, n) for op in ("feq", "ieq") for n in _WIDTHS},
    **{f"bany_{op[0]}nequal{n}": _across("ior", op, n) for op in ("fneu", "ine") for n in _WIDTHS},
    **{f"fall_equal{n}": f"b2f32(ball_fequal{n}(a, b))" for n in _WIDTHS},
    **{f"fany_nequal{n}": f"b2f32(bany_fnequal{n}(a, b))" for n in _WIDTHS},
    **{f"b{bits}csel": "b if a != 0 else c" for bits in (8, 16, 32)},
    "fcsel": "b if fneu(a, 0.0) else c",
    "fcsel_gt": "b if flt(0.0, a) else c",
    "fcsel_ge": "b if fge(a, 0.0) else c",
    "icsel_eqz": "b if a == 0 else c",
    "i32csel_gt": "b if ilt(0, a) else c",
    "i32csel_ge": "b if ige(a, 0) else c",
}

_CONVERSIONS = {
    **{f"{pair}mp": f"{pair}16(a)" for pair in ("f2f", "f2i", "f2u", "i2f", "u2f", "i2i")},
    **{f"f2{kind}{bits}_sat": f"f2{kind}{bits}(a)" for kind in "iu" for bits in (8, 16, 32)},
    **{f"f2{kind}32_rtne": f"f2{kind}32(fround_even(a))" for kind in "iu"},
    "float_to_u64": "high = f2u32(fmul(a, 2.0**-32)); low = f2u32(ffma(ufN(high), -(2.0**32), a));"
    "pair(-1 if fge(a, 2.0**64) else low, high)",
    "float_to_i64": "n = f2u64(fabs(a)); -umin(n, 2**63) if flt(a, 0.0) else umin(n, 2**63 - 1)",
    "f2f16_rtne": "f2f16(a)",
    "f2f16_rtz": "h = f2f16(a); h - 1 if flt(fabs(a), fabs(fN(h))) else h",
    "f2f16_ru": "h = f2f16(a); h + (ishr(h, 15) | 1) if flt(fN(h), a) else h",
    "f2f16_rd": "f2f16_ru(fneg(a)) ^ 0x8000",
    "bf2f": "u2u32(a) << 16",
    "f2bf": "u2u16(a >> 16 | 0x40 if fneu(a, a) else a + 0x7FFF + (a >> 16 & 1) >> 16)",
    "bfmul": "f2bf(fmul(bf2f(a), bf2f(b)))",
    "e5m22f": "f2f32(u2u16(a) << 8)",
    "e4m3fn2f": "0x7FC00000 if a & 0x7F == 0x7F else fmul(f2f32(i2i16(a) << 7 & 0xBF80), 256.0)",
    "e4m3fn_dot4_fadd": _float8_dot("e4m3fn", "e4m3fn"),
    "e5m2_dot4_fadd": _float8_dot("e5m2", "e5m2"),
    "e4m3fn_e5m2_dot4_fadd": _float8_dot("e4m3fn", "e5m2"),
    "f16dot2_fadd": "fN(ffma(f2f32(a[1]), f2f32(b[1]), ffma(f2f32(a[0]), f2f32(b[0]), f2f32(c))))",
}

_PACKING = {
    "pack_32_2x16_split": _packed(16, ("u2u32(a)", "u2u32(b)")),
    "pack_32_4x8_split": _packed(8, (f"u2u32({name})" for name in "abcd")),
    "pack_64_2x32_split": "pair(a, b)",
    "pack_32_2x16": "pack_32_2x16_split(a[0], a[1])",
    "pack_32_4x8": "pack_32_4x8_split(a[0], a[1], a[2], a[3])",
    "pack_64_2x32": "pair(a[0], a[1])",
    "pack_64_4x16": "pair(pack_32_2x16_split(a[0], a[1]), pack_32_2x16_split(a[2], a[3]))",
    "pack_half_2x16_split": "pack_32_2x16_split(f2f16(a), f2f16(b))",
    "pack_half_2x16_rtz_split": "pack_32_2x16_split(f2f16_rtz(a), f2f16_rtz(b))",
    "pack_half_2x16": "pack_half_2x16_split(a[0], a[1])",
    "pack_uint_2x16": _packed(16, _each("umin(a[{}], 0xFFFF)", 2)),
    "pack_sint_2x16": _packed(16, _each("(imax(imin(a[{}], 0x7FFF), -0x8000) & 0xFFFF)", 2)),
    "pack_uvec2_to_uint": "a[0] & 0xFFFF | a[1] << 16",
    "pack_uvec4_to_uint": _packed(8, _each("a[{}]", 4)),
    "to_unorm": "f2u32(fround_even(fmul(fsat(a), u2f32(b))))",
    "to_snorm": "f2i32(fround_even(fmul(fsat_signed(a), u2f32(b)))) & 2 * b + 1",
    "unpack_32_2x16_split_x": "u2u16(a)",
    "unpack_32_2x16_split_y": "u2u16(a >> 16)",
    "unpack_64_2x32_split_x": "lo(a)",
    "unpack_64_2x32_split_y": "hi(a)",
    "unpack_32_2x16": "u2u16(a), u2u16(a >> 16)",
    "unpack_32_4x8": ", ".join(_each("u2u8(a >> 8 * {})", 4)),
    "unpack_64_2x32": "lo(a), hi(a)",
    "unpack_64_4x16": ", ".join(_each("u2u16(a >> 16 * {})", 4)),
    "unpack_half_2x16_split_x": "f2f32(u2u16(a))",
    "unpack_half_2x16_split_y": "f2f32(u2u16(a >> 16))",
    "unpack_half_2x16": "f2f32(u2u16(a)), f2f32(u2u16(a >> 16))",
    "unpack_half_2x16_split_x_flush_to_zero": "f2f32(u2u16(a & 0x8000 if a & 0x7C00 == 0 else a))",
    "unpack_half_2x16_split_y_flush_to_zero": "unpack_half_2x16_split_x_flush_to_zero(a >> 16)",
    "unpack_half_2x16_flush_to_zero": ", ".join(_each("unpack_half_2x16_split_x_flush_to_zero(a >> 16 * {})", 2)),
}
for _count, _bits, _most in ((2, 16, 0xFFFF), (4, 8, 0xFF)):
    _PACKING |= {
        f"pack_unorm_{_count}x{_bits}": _packed(_bits, _each(f"to_unorm(f2f32(a[{{}}]), {_most})", _count)),
        f"pack_snorm_{_count}x{_bits}": _packed(_bits, _each(f"to_snorm(f2f32(a[{{}}]), {_most // 2})", _count)),
        f"unpack_unorm_{_count}x{_bits}": ", ".join(
            _each(f"fdiv(u2f32(extract_u{_bits}(a, {{}})), {_most}.0)", _count)
        ),
        f"unpack_snorm_{_count}x{_bits}": ", ".join(
            _each(f"fmax(fdiv(i2f32(extract_i{_bits}(a, {{}})), {_most // 2}.0), -1.0)", _count)
        ),
    }

_BEFORE_MESA_21 = {
    **dict.fromkeys(("fmov", "imov"), "a"),
    "fne": "fneu(a, b)",
    "fnot": "seq(a, 0.0)",
    **{f"f{op}": f"b2f32(i{op}(fneu(a, 0.0), fneu(b, 0.0)))" for op in ("and", "or", "xor")},
    **{f"{kind}{op}3": f"{kind}{op}({kind}{op}(a, b), c)" for kind in "fiu" for op in ("min", "max")},
    **{f"{kind}med3": f"{kind}max({kind}min({kind}max(a, b), c), {kind}min(a, b))" for kind in "fiu"},
    **{f"fdot_replicated{n}": f"fdot{n}(a, b)" for n in (2, 3, 4)},
}

ANY_SIZE = _INTEGERS | _FLOATS | _CONDITIONS | _CONVERSIONS | _PACKING | _BEFORE_MESA_21

NARROW = {
    "ishl": "uN(u2u32(a) << (b & N - 1))",
    "ushr": "uN(u2u32(a) >> (b & N - 1))",
    "ishr": "uN(ishr(i2i32(a), b & N - 1))",
    "umul_high": "uN(u2u32(a) * u2u32(b) >> N)",
    "imul_high": "uN(i2i32(a) * i2i32(b) >> N)",
    "bitfield_reverse": "uN(bitfield_reverse(u2u32(a)) >> 32 - N)",
    "iadd_sat": ANY_SIZE["iadd_sat"],
    "uadd_sat": ANY_SIZE["uadd_sat"],
}
"""For 16 bits and fewer, where extending the operands and cutting the result of the 32-bit opcode would not do."""

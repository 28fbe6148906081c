"""An expression at the prompt has the value and the size that it has inside the kernel."""

import numpy as np
import pytest

from irval.debug import DebugError, Session
from irval.device import Local, make_launch
from tests.debug.support import KERNELS

EXPRESSIONS = """
hue; RED - 1; hue - 6 < 0; hue == GREEN; (colour)6; mode & EXECUTE; top; TOP >> 1; LIMIT * BELOW; n.hue + 1
sizeof(node_t); sizeof(struct node); sizeof(float3); sizeof(t.xyz); sizeof(point[3]); sizeof(only_cast); sizeof(id < 2)
sizeof(unsigned long); sizeof(c + c); sizeof(c.x + c.y); sizeof(out[id]); sizeof(enum big); sizeof(0 ? 'a' : 1L)
(real) -id; (real)1 / 3; (size_t)-1; (unsigned short)-1; (signed char)200; (long int)scale; (uchar)(c.s7 + 9)
+((point *)&n.v)[1].y; +((global only_cast *)out + 40)->b; +*(uint *)&w
((local short *)tile + 3) - (local short *)tile
+(*(short (*)[3])n.pad)[2]; fl.i; w.bits; id ? 1 : 2.5f; !id ? -1 : 1u; (&n)->at.y
c.hi; c.lo.odd; c.even; c.s7610; c.hi.hi.hi; t.lo; t.hi.x; t.even; n.v.wzyx; i.xxy; n.v.bgr
c + c; c * (uchar)3; -c; ~c; c << 9; c >> c; c / (uchar)2; i % 3; i / -3; i >> 1; 7 - i; i ^ i.wzyx
n.v / 3; t * t.zyx + 1
n.v > 2; c < (uchar)128; i == i.xxzz; !i; !(n.v - 2); i && i - 2; 0 || i
i < 0 ? -i : i; n.v < 3 ? n.v : 0.5f; i ? 1 : 2
(float4)(t, 9); (int4)(i.hi, 1, scale); (float2)scale; (int4)(1, 2, 3, 4).wx; (int2)(id > 0); (int2)true; (ulong2)(-1)
as_int4(n.v); as_uint2(c); as_uchar4(scale); convert_float4(i); convert_int4_rte(n.v / 2); convert_char8_sat(c)
convert_uchar_sat(-scale); convert_int_rtn(-scale); convert_float_rtz(i.x + 16777217); any(i < 0); all(i < 0)
get_global_id(0); get_global_id(1); get_local_id(0); get_local_id(1); get_group_id(0); get_work_dim()
get_global_size(0); get_global_size(2); get_local_size(0); get_local_size(1); get_num_groups(0)
get_enqueued_local_size(0); get_global_offset(1); get_global_linear_id(); get_local_linear_id(); get_global_id(0) - 99
""".replace("\n", "; ").strip("; ").split("; ")  # fmt: skip
ITEM = (13, 24, 0)  # In the corner group, which is smaller along both axes.


@pytest.fixture(scope="module")
def session(tmp_path_factory, program):
    program("ocloc")
    start, _, end = (KERNELS / "typed.cl").read_text().partition("    out[id] =")
    results = "".join(f"    __typeof__({each}) r{n} = {each};\n" for n, each in enumerate(EXPRESSIONS))
    source = tmp_path_factory.mktemp("typed") / "typed.cl"
    source.write_text(f"{start}{results}    out[id] ={end}")
    arguments = [np.arange(100, dtype=np.int32) * 70000, Local(64), np.float32(2.5)]
    launch = make_launch(
        global_size=(11, 5), local=(4, 3), global_offset=(3, 20), args=arguments, options="-cl-std=CL3.0"
    )
    session = Session.open(source, launch)
    line = f"{start}{results}".count("\n") + 1
    session.add_breakpoint(line, "get_global_id(0) == 13 && get_global_id(1) == (real) +24 && hue == GREEN")
    stop = session.run()
    assert (stop.fault, stop.notices, stop.work_item) == (None, (), ITEM)
    return session


def test_each_expression_agrees_with_the_kernel(session):
    def outcome(expression):
        return session.evaluate(expression).data, session.evaluate(f"sizeof({expression})").data

    expected = {each: outcome(f"r{n}") for n, each in enumerate(EXPRESSIONS)}
    assert {each: outcome(each) for each in EXPRESSIONS} == expected


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ("hue", "GREEN"),
        ("top", "TOP"),
        ("(int2)(get_global_id(3), get_local_size(7))", "{0, 1}"),
        ("BELOW", "BELOW"),
        ("mode", "(READ | EXECUTE)"),
        ("(enum access)9", "(READ | unknown: 0x8)"),
        ("(colour)9", "9"),
        ("t.hi", "{3, <undefined>}"),
        ("fl", "{lo = <not yet set>, {i = 3, f = 4e-45}}"),
    ],
)
def test_a_value_is_shown_as_gdb_shows_it(session, expression, text):
    assert session.evaluate(expression).text == text


@pytest.mark.parametrize(
    ("expression", "short", "full"),
    [
        ("hue", "colour", "enum {RED, GREEN = 5, BLUE}"),
        ("point", "struct {...}", "struct {\n    real x;\n    real y;\n}"),
        ("&w", "union word *", "union word {\n    uint bits;\n    float value;\n} *"),
        ("&n.pad", "short (*)[3]", "short (*)[3]"),
        ("c.hi", "uchar4", "uchar4"),
        ("n.v < 1", "int4", "int4"),
        ("fl.lo / 0 + n.next->key++", "uint", "uint"),
    ],
)
def test_a_type_is_told_without_evaluating(session, expression, short, full):
    assert (session.type_of(expression), session.type_of(expression, in_full=True)) == (short, full)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("i + n.v", "cannot combine"),
        ("i * 0.5f", "cannot combine"),
        ("c < 300", "cannot combine"),
        ("(float4)i", "Use convert_float4"),
        ("(float4)(1, 2)", "4 components, not 2"),
        ("1 << i", "cannot be shifted"),
        ("colour", "type name as an expression"),
        ("(struct nod *)out", "No struct type named nod. Did you mean `struct node`"),
        ("get_global_id()", "takes a dimension"),
        ("sqrt(2)", "No function `sqrt`"),
    ],
)
def test_what_opencl_forbids_is_refused(session, expression, message):
    with pytest.raises(DebugError, match=message):
        session.evaluate(expression)


def test_components_can_be_assigned(session):
    session.evaluate("r0 = BLUE")
    session.evaluate("n.v.xw = n.v.wx")
    assert session.evaluate("n.v").data == [4, 2, 3, 1]
    session.evaluate("n.v.s30 = n.v.s03")
    assert session.evaluate("r0--").text == "BLUE"


def test_a_smaller_group_has_only_its_own_work_items(session):
    assert [value.data for value in session.across("get_local_linear_id()").values()] == list(range(6))
    assert [state.id for state in session.work_items()][::5] == [(11, 23, 0), ITEM]

"""The records of opcodes and intrinsics, and the spellings of old Mesa."""

import pytest

import irval
from irval.ir import Intrinsic, ops
from irval.ir.accesses import waits_for_work_group
from irval.ir.compare import same_structure
from irval.ir.ops import rows
from irval.ir.ops.records import Freedom
from irval.ir.respell import in_current_nir


def shader(body):
    return irval.parse(f"impl main {{\n32 %0 = load_const (0x00000000)\n{body}\n}}")


def test_every_row_decodes_with_the_newest_signature_first():
    for record in [*map(ops.alu, ops.alu_names()), *map(ops.intrinsic, ops.intrinsic_names())]:
        last_seen = [signature.until for signature in record.signatures]
        assert last_seen, record.name
        assert last_seen == sorted(last_seen, reverse=True), record.name


def test_an_access_has_a_role_for_each_source():
    for record in map(ops.intrinsic, ops.intrinsic_names()):
        assert bool(record.memory) == bool(record.roles), record.name
        assert len(record.roles) in (0, len(record.signatures[0].srcs)), record.name
        assert bool(record.data_sources) == (record.kind in ("store", "atomic")), record.name


def test_a_respelling_gives_a_current_intrinsic_its_own_indices():
    old = [record for record in map(ops.intrinsic, ops.intrinsic_names()) if record.respelling]
    assert old
    for record in old:
        current = ops.intrinsic(record.current_name)
        assert current.respelling is None, record.name
        assert set(record.respelling.indices) <= set(current.signatures[0].indices), record.name
        assert len(record.signatures[0].srcs) == len(current.signatures[0].srcs), record.name


def test_an_old_name_has_the_facts_of_the_new():
    swap = ops.intrinsic("ssbo_atomic_comp_swap")
    assert (swap.kind, swap.memory, swap.address_sources, swap.position("compare")) == ("atomic", "ssbo", (0, 1), 2)


def test_floats_commute_but_not_exactly():
    found = [(ops.alu(op).commutative, ops.alu(op).commutes_exactly) for op in ("iadd", "feq", "fadd", "bfmul", "isub")]
    assert found == [(True, True), (True, True), (True, False), (True, False), (False, False)]


def test_an_unknown_name_allows_nothing():
    for record in (ops.alu("unheard_of"), ops.intrinsic("unheard_of")):
        assert (record.signatures, record.freedom) == ((), Freedom.NONE)


def test_a_misspelled_fact_is_refused():
    with pytest.raises(ValueError, match="`selct` where one of move, select"):
        rows.decode_alu("new", ["int\tint\t26.2\t26.2\t-\tselct"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("32 %1 = @get_buffer_size (%0)", "32 %1 = @get_ssbo_size (%0)"),
        ("32 %1 = @shared_atomic_add (%0, %0) (base=4)", "32 %1 = @shared_atomic (%0, %0) (base=4, atomic_op=iadd)"),
        ("32x3 %1 = @load_work_group_id", "32x3 %1 = @load_workgroup_id"),
        (
            "@memory_barrier_shared",
            "@barrier (execution_scope=NONE, memory_scope=DEVICE, mem_semantics=ACQ|REL, mem_modes=shared)",
        ),
    ],
)
def test_old_intrinsics_are_respelled_in_a_copy(old, new):
    original = shader(old)
    assert same_structure(in_current_nir(original), shader(new))
    assert same_structure(original, shader(old))


def test_the_bare_barrier_of_mesa_19_waits_for_the_work_group():
    instrs = in_current_nir(shader("@barrier")).entrypoint.instructions()
    assert [waits_for_work_group(instr) for instr in instrs if isinstance(instr, Intrinsic)] == [True]


def test_a_current_shader_is_not_copied():
    current = shader("32 %1 = @get_ssbo_size (%0)")
    assert in_current_nir(current) is current

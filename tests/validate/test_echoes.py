"""One fault is reported once, and independent faults are all reported."""

from irval.validate import validate
from tests.validate.marked import holds, read


def test_undefined_value_is_shown_at_its_first_use():
    report = validate(read("".join(f"32 %{n} = iadd %0, %0\n" for n in range(1, 51))))
    assert len(report.errors) == 50
    assert report.annotated().count("error[") == 1
    assert "not shown: 49 more uses of %0" in report.annotated()


def test_resized_value_keeps_every_user_and_shows_three():
    uses = "".join(f"32 %{n} = iadd %0, %1\n" for n in range(2, 42))
    report = validate(read(f"16 %0 = undefined\n32 %1 = undefined\n{uses}"))
    assert not report
    assert [error.line for error in report.errors] == list(range(4, 44))
    assert len(report.by_object) == 40
    assert report.annotated().count("error[") == 3
    assert "not shown: 37 more uses of %0" in report.annotated()


def test_users_are_not_blamed_for_a_wrong_result():
    holds("""
        32 %0 = undefined
        16 %1 = iadd %0, %0  // ! alu-dest-bit-size
        32 %2 = iadd %1, %0
        32 %3 = ineg %1
        32 %4 = iadd %3, %2
    """)


def test_chain_is_not_blamed_for_a_wrong_deref_but_for_its_own_faults():
    holds("""
        decl_var INTERP_MODE_NONE none vec4[2] a
        32 %0 = deref_var &a (function_temp int)  // ! deref-var-type
        32 %1 = deref_array &(*%0)[1] (function_temp vec4)
        32x4 %2 = @load_deref (%1)
        32x2 %3 = @load_deref (%1)  // ! access-components
        64 %4 = deref_array &(*%0)[0] (function_temp vec4)  // ! deref-pointer-size
    """)


def test_stale_edge_draws_nothing_from_predecessors_phis_or_dominance():
    holds("""
        block b0:  // preds:
        1 %0 = undefined
        // succs: b1 b2
        if %0 {
            block b1:  // preds: b0
            32 %1 = undefined
            return  // ! jump-successor
            // succs: b3
        } else {
            block b2:  // preds: b0
            32 %2 = undefined
            // succs: b3
        }
        block b3:  // preds: b1 b2
        32 %3 = phi b1: %1, b2: %2
        32 %4 = ineg %2
    """)


def test_dominance_is_checked_beside_other_faults():
    holds("""
        1 %0 = undefined
        if %0 {
            32 %1 = ilt %0, %0  // ! alu-dest-bit-size
            32 %2 = undefined
        }
        32 %3 = ineg %2  // ! ssa-dominance
        break  // ! jump-outside-loop
    """)


def test_unreadable_line_spoils_only_itself():
    report = holds("32 %0 = iadd ,  // ! syntax\n16 %1 = ineg %0\n32x2 %2 = mov %0.zw")
    assert report.status == "unreadable"


def test_real_fault_beside_an_unreadable_line_is_invalid():
    assert holds("32 %0 = iadd ,  // ! syntax\n32 %1 = ineg %1  // ! ssa-order").status == "invalid"


def test_cut_dump_reports_nothing_that_the_rest_could_explain():
    report = validate(read("impl main {\nblock b0:\n32 %0 = undefined\nloop {\nblock b1:\n32 %1 = phi b0: %0, b4: %7"))
    assert (report.status, [d.rule for d in report.diagnostics]) == ("truncated", ["truncated"])


def test_thousands_of_independent_faults_are_all_kept():
    report = validate(read("".join(f"32 %{n} = ineg %{n + 10_000}\n" for n in range(3000))), edited=False)
    assert [error.line for error in report.errors] == list(range(2, 3002))

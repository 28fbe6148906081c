"""The values beside the instructions of a witness."""

from tests.triage.logs import irval

COUNTER = """\
shader: MESA_SHADER_COMPUTE
workgroup_size: 1, 1, 1
num_ssbos: 1
decl_function main () (entrypoint)
impl main {
    block b0:
    32 %0 = load_const (0x00000000)
    32 %1 = load_const (0x00000001)
    32 %2 = load_const (0x00000005)
    loop {
        block b1:
        32 %3 = phi b0: %0, b4: %4
        32 %4 = iadd %3, %1
        1 %5 = ult %2, %3
        if %5 {
            block b2:
            break
        } else {
            block b3:
        }
        block b4:
    }
    block b5:
    @store_ssbo (%3, %0, %0) (wrmask=x, access=none, align_mul=4, align_offset=0)
    block b6:
}
"""


def test_a_difference_on_a_late_trip_of_a_loop_shows_its_values(tmp_path):
    before, after = tmp_path / "before.nir", tmp_path / "after.nir"
    before.write_text(COUNTER)
    after.write_text(COUNTER.replace("ult %2, %3", "ult %2, %4"))
    marked = [line for line in irval("equiv", before, after).stdout.splitlines() if "first to differ" in line]
    values = [line.partition("..., ")[2].partition("  <--")[0] for line in marked]
    assert values == ["and on trip 6: 5", "and on trip 6: 6"]

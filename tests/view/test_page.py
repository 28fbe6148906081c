"""The page, as a reader drives it in Chromium."""

import re
from pathlib import Path

from playwright.sync_api import expect
from pygments.token import string_to_tokentype

from irval.print.lexer import NirLexer
from tests.triage.logs import BAD, WARNED, dump, irval

EXAMPLES = Path(__file__).parents[2] / "examples"
BROKEN = (EXAMPLES / "passes.log").read_text()
MISCOMPILED = (EXAMPLES / "miscompile.log").read_text()
HOSTILE = "</script><img onerror=alert(1) src=x>"
LOOPS = """\
shader: MESA_SHADER_COMPUTE
decl_function main () (entrypoint)
impl main {
    block b0:
    1 %0 = undefined
    loop {
        block b1:
        loop {
            block b2:
            if %0 {
                block b3:
                if %0 {
                    block b4:
                    break
                } else {
                    block b5:
                }
                block b6:
                32 %1 = load_const (0x00000001)
                32 %10 = iadd %1, %1
                return
            } else {
                block b7:
                continue
            }
            block b8:
        }
        block b9:
        break
    }
    block b10:
    block b11:
}
"""
# Each edge, as the blocks that it starts and ends on, and then any that it runs through.
EDGES = """() => {
  const blocks = [...document.querySelectorAll(".block")];
  const within = (a, b, inset) => blocks.filter(({ offsetLeft: x, offsetTop: y, offsetWidth: w, offsetHeight: h }) =>
    Math.max(a.x, b.x) > x + inset && Math.min(a.x, b.x) < x + w - inset &&
    Math.max(a.y, b.y) > y + inset && Math.min(a.y, b.y) < y + h - inset
  ).map((block) => block.firstChild.textContent);
  return [...document.querySelectorAll(".edge polyline")].map((line) => {
    const points = [...line.points];
    const crossed = points.slice(1).flatMap((point, n) => within(points[n], point, 2));
    return [...within(points[0], points[0], -2), ...within(points.at(-1), points.at(-1), -2), ...crossed].join(" ");
  });
}"""


def title(page):
    return page.locator("#heading h2")


def test_it_opens_on_the_guilty_pass_with_the_error_in_place(show):
    page = show(BROKEN)
    expect(title(page)).to_have_text("demo_opt_reuse_products")
    expect(page.locator("#banners")).to_contain_text("demo_opt_reuse_products broke the fragment shader GLSL3")
    expect(page.locator("#passes [aria-current]")).to_contain_text("guilty")
    expect(page.locator("#shaders a .title")).to_have_text(["vertex GLSL3", "fragment GLSL3"])
    page.keyboard.press("1")
    expect(page.locator(".line.chosen .note.error")).to_be_in_viewport()
    expect(page.locator(".line.chosen mark.error").first).to_have_text(re.compile(r"%\d+"))


def test_both_diffs_are_those_of_irval_diff(show):
    log = EXAMPLES / "miscompile.log"
    printed = irval("diff", f"{log}@2", f"{log}@3").stdout.splitlines()[2:]
    page = show(MISCOMPILED, at="#dump=3")
    for view, cells in (("Diff", 1), ("Side by side", 2)):
        page.get_by_role("link", name=view, exact=True).click()
        expect(page.locator(".row").first.locator(".line")).to_have_count(cells)
        for sign, kind in (("-", "removed"), ("+", "added")):
            wanted = [line[1:] for line in printed if line[0] == sign]
            assert wanted
            assert page.locator(f".{kind} code").all_text_contents() == wanted


def test_a_witness_has_its_values_beside_the_instructions(show):
    page = show(MISCOMPILED, "--run")
    expect(title(page)).to_have_text("demo_opt_invert_compares")
    expect(page.locator("#banners")).to_contain_text("out:FRAG_RESULT_DATA0[0, 0] differs")
    expect(page.locator(".removed .first")).to_contain_text("true")
    expect(page.locator(".added .first")).to_contain_text("false")
    expect(page.locator(".line", has_text="bcsel").locator(".values")).to_have_text("0x3e8 → 0")
    page.keyboard.type("k1")
    expect(page.locator(".line", has_text="inot").locator(".first")).to_contain_text("true")


def test_the_graph_has_every_edge_and_none_crosses_a_block(show):
    page = show(LOOPS, at="#dump=1&view=graph")
    expect(page.locator(".block .name")).to_have_count(12)
    expect(page.locator(".loop")).to_have_count(2)
    successors = [[1], [2], [3, 7], [4, 5], [9], [6], [11], [2], [2], [10], [11]]
    edges = [f"b{block} b{target}" for block, targets in enumerate(successors) for target in targets]
    assert page.evaluate(EDGES) == edges
    page.get_by_role("button", name="Hide code").click()
    expect(page.locator(".block .name")).to_have_count(12)
    expect(page.locator(".block code")).to_have_count(0)
    assert page.evaluate(EDGES) == edges
    page.get_by_role("link", name="b6", exact=True).click()
    expect(page.locator(".line.chosen")).to_contain_text("block b6:")
    page.locator(".line.chosen .to-graph").click()
    expect(page.locator(".block.chosen")).to_have_text("b6")


def test_a_value_is_marked_only_in_its_own_function(show):
    other = "decl_function f ()\nimpl f {\n    block b0:\n    32 %1 = undefined\n    block b1:\n}\n"
    page = show(LOOPS + other)
    page.locator("[data-name='%1']").nth(1).click()
    expect(page.locator("mark.definition")).to_have_count(1)
    expect(page.locator("mark.use")).to_have_count(2)
    page.keyboard.press("d")
    expect(page.locator(".line.chosen")).to_contain_text("%1 = load_const")
    page.keyboard.press("Escape")
    expect(page.locator("mark")).to_have_count(0)


def test_passes_that_changed_nothing_are_folded_and_keys_skip_them(show):
    renumbered = dump(label="nir_renumber").replace("%2", "%9")
    page = show(dump() + "nir_idle\n" + renumbered + dump("32 %2 = imul %0, %1", "nir_last"))
    expect(page.locator("#passes summary")).to_have_text("2 passes without a change")
    expect(page.locator("#passes").get_by_text("nir_renumber")).to_be_hidden()
    expect(page.locator("#chart .bar")).to_have_count(2)
    page.keyboard.press("j")
    expect(title(page)).to_have_text("nir_last")
    page.go_back()
    expect(title(page)).to_have_text("nir_opt_a")
    page.locator("#passes summary").click()
    page.locator("#passes").get_by_text("nir_renumber").click()
    expect(page.locator("#banners")).to_contain_text("the same as in dump 1")


def test_a_link_and_a_search_reach_lines_that_are_not_drawn_yet(show):
    more = [f"32 %{n} = ineg %0" for n in range(10, 1000)]
    text = dump(more=more) + dump(more=[*more, "32 %3 = inot %0"], label="nir_opt_b")
    page = show(text, at="#dump=1&view=dump&line=900")
    expect(page.locator(".line.chosen")).to_contain_text("%901 = ineg")
    expect(page.locator(".line.chosen")).to_be_in_viewport()
    assert page.locator(".line").count() < len(more) / 2
    page.keyboard.type("/INOT\n")
    expect(title(page)).to_have_text("nir_opt_b")
    expect(page.locator(".line.chosen mark.hit")).to_be_in_viewport()
    assert page.url.endswith(f"#dump=2&view=dump&line={text[: text.index('inot')].count(chr(10)) + 1}")


def test_the_dump_has_the_logs_own_lines_whatever_their_numbers(show):
    text = dump(more=["32 %3 = iadd %900, %0  // %007 %% %12345678901234567890 %\u0663", "32 %4 = ineg %3"])
    page = show(text)
    expect(page.locator(".line").first).to_be_visible()
    shown = [line.removesuffix("graph") for line in page.locator(".line code").all_text_contents()]
    assert shown == text.rstrip().splitlines()[1:]


def test_a_rewritten_line_faces_its_old_self_with_the_change_marked(show):
    user = "32 %3 = inot %2"
    after = dump("32 %5 = ineg %0", "nir_opt_b", more=["32 %2 = imul %0, %1", user])
    page = show(dump("32 %2 = iadd %0, %1", more=[user]) + after, at="#dump=2")
    page.keyboard.press("3")
    row = page.locator(".row", has=page.locator(".removed"))
    expect(row.locator(".removed .rewritten")).to_have_text("iadd")
    expect(row.locator(".added .rewritten")).to_have_text("imul")


def test_the_keys_alone_choose_a_value_and_the_address_follows(show):
    page = show(dump(label="nir_first") + dump("32 %2 = imul %0, %1", "nir_opt_b"))
    page.keyboard.type("j1/imul\n")
    expect(page.locator(".line.chosen")).to_contain_text("imul")
    page.keyboard.type("vvd")
    expect(page.locator(".line.chosen mark.definition")).to_have_text("%0")
    page.keyboard.press(".")
    page.reload()
    expect(page.locator(".line.chosen")).to_contain_text("%1 = ")
    page.go_back()
    page.go_back()
    expect(title(page)).to_have_text("nir_first")
    page.go_forward()
    expect(title(page)).to_have_text("nir_opt_b")


def test_a_line_alone_links_to_its_dump(show):
    text = dump() + dump(BAD, "nir_opt_b") + dump(BAD, "nir_opt_c")
    page = show(text, at=f"#line={text.splitlines().index('nir_opt_c') + 2}")
    expect(title(page)).to_have_text("nir_opt_c")
    expect(page.locator(".line.chosen")).to_contain_text("shader: ")


def test_text_of_the_log_stays_text(show):
    header = [f"name: {HOSTILE}\u202e"]
    page = show(dump(header=header) + dump(f"{BAD}  // {HOSTILE}", header=header), name="<img src=x>$data.log")
    page.keyboard.press("1")
    expect(page.locator("#shaders .title")).to_have_text(f"compute {HOSTILE}\\u202e")
    expect(page.locator("#banners")).to_contain_text(HOSTILE)
    expect(page.locator(".line.chosen")).to_contain_text(HOSTILE)
    expect(page.locator("h1")).to_have_text("<img src=x>$data.log")
    expect(page.locator("img")).to_have_count(0)


def test_what_was_not_checked_shows(show):
    page = show(dump() + dump(WARNED, "nir_opt_b") + dump(BAD, "nir_opt_c") + dump(label="nir_cut")[:-20], "--run")
    expect(page.locator("#banners")).to_contain_text("Not compared with the dump before: one of the two dumps is")
    page.keyboard.press("k")
    expect(page.locator(".note.warning")).to_contain_text("from_next_year")
    page.locator("#shaders a", has_text="incomplete").click()
    expect(page.locator("#banners")).to_contain_text("cut short")
    page.locator("#conclusion").click()
    expect(page.locator("#findings")).to_contain_text("Not compared, 1 step")


def test_the_theme_changes(show):
    page = show(dump())
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    page.keyboard.press("t")
    expect(page.locator("body")).to_have_css("background-color", "rgb(20, 23, 28)")


def test_tokens_are_those_of_pygments(show):
    text = dump(more=["vec1 32 ssa_4 = intrinsic load_x (ssa_1.x) (0) /* base=0 */", "32 %5 = fadd! %1 (1.5), r0.y"])
    page = show(text)
    expect(page.locator(".line").first).to_be_visible()
    shown = page.locator("code > span").evaluate_all("(all) => all.map((each) => [each.className, each.textContent])")
    lexed = [token for token in NirLexer().get_tokens(text.split("\n", 1)[1]) if token[1] not in ("", "\n")]
    assert [(string_to_tokentype(kind.replace(" ", ".")), word) for kind, word in shown] == lexed

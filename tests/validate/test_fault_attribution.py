"""An exception during validation is the fault of a pass, of irval or of a custom check, and is reported as theirs."""

import pytest

from irval.errors import InternalError, IrvalError
from irval.ir import Alu
from irval.read import parse
from irval.validate import body, validate
from irval.validate.catalogue import RULES
from irval.validate.explain import demonstrate
from irval.validate.fields import malformed_fields

SHADER = """\
impl main {
    decl_var INTERP_MODE_NONE none int a
    32 %0 = load_const (0x1)
    32 %1 = ineg %0
    32 %2 = deref_var &a (function_temp int)
    @store_deref (%2, %1) (wrmask=x)
}
"""


@pytest.mark.parametrize("edited", [None, True])
@pytest.mark.parametrize(
    ("edit", "line", "message"),
    [
        ("alu.srcs[0].value = None", 4, "`Alu.srcs[0].value` must be of type Def, but is None"),
        ("alu.srcs[0] = const.dest", 4, "`Alu.srcs[0]` must be of type Src, but is of type Def"),
        ("alu.srcs[0].swizzle = ('x',)", 4, "`Alu.srcs[0].swizzle[0]` must be of type int, but is 'x'"),
        ("const.dest.uses = None", 3, "`Const.dest.uses` must be of type dict, but is None"),
        ("const.values = (1.5,)", 3, "`Const.values[0]` must be of type int, but is 1.5"),
        ("deref.var.type = 'int'", 2, "`Variable.type` must be of type Type, but is 'int'"),
        ("store.indices = None", 6, "`Intrinsic.indices` must be of type dict, but is None"),
        ("store.next = 7", 6, "`Intrinsic.next` must be of type Instr or None, but is 7"),
        ("shader.functions = None", 1, "`Shader.functions` must be of type list, but is None"),
    ],
)
def test_a_spoilt_field_is_named_on_its_node(edit, line, message, edited):
    shader = parse(SHADER)
    const, alu, deref, store = shader.entrypoint.instructions()
    exec(edit, {"shader": shader, "const": const, "alu": alu, "deref": deref, "store": store})
    report = validate(shader, edited=edited)
    assert [(error.rule, error.line, error.message) for error in report.errors] == [("ir-malformed", line, message)]
    assert message in report.annotated()


def test_text_never_spoils_a_field():
    shaders = {rule.id: demonstrate(rule).shader for rule in RULES.values() if not (rule.edit or rule.needs_build)}
    assert [rule for rule, shader in shaders.items() if malformed_fields(shader)] == []


@pytest.mark.parametrize("edited", [None, True, False])
def test_a_bug_in_a_rule_is_an_internal_error(monkeypatch, edited):
    monkeypatch.setattr(body, "check_alu", lambda state, instr: instr.misspelt)
    with pytest.raises(InternalError, match=r"AttributeError: .*misspelt") as caught:
        validate(parse(SHADER), edited=edited)
    assert not isinstance(caught.value, IrvalError)
    assert caught.value.place.startswith("irval/validate/body.py:")
    assert isinstance(caught.value.__cause__, AttributeError)


def test_what_a_custom_check_raises_reaches_the_caller():
    def careless(state, node):
        if isinstance(node, Alu):
            node.srcs[1]

    with pytest.raises(IndexError) as caught:
        validate(parse(SHADER), checks=[careless])
    assert caught.value.__notes__[0].endswith("careless`, on a node of type Alu")


def test_a_number_cannot_be_validated():
    with pytest.raises(TypeError, match="must be a Shader, NIR text or a path, not int"):
        validate(3)

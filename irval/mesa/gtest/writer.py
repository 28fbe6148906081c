"""A whole test file: the fixture, the helpers that the test uses, and the test."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from textwrap import indent

from irval.ir import Call, Deref, Shader
from irval.mesa import spellings
from irval.mesa.adapting import adapted
from irval.mesa.bridge import Mesa
from irval.mesa.errors import BadCall, Refused
from irval.mesa.facts import Facts
from irval.mesa.gtest.body import Body
from irval.mesa.gtest.cpp import INDENT, Code, name_like
from irval.mesa.gtest.declarations import Declarations
from irval.mesa.gtest.header import write_header
from irval.mesa.gtest.target import Target
from irval.mesa.unprinted.reading import Reading
from irval.read import require_whole
from irval.text import shown_path
from irval.validate import validate
from irval.validate.versions import REFERENCE

OLDEST = (23, 3)
"""The first Mesa whose tests have `nir_test.h` and `nir_def`."""

_HELPER_FILES = ("helpers.cpp", "evaluator.cpp")
_HELPER_START = re.compile(r"\n\n(?=\S)")
_HELPER_NAME = re.compile(r"^(?=\w).*?(\w+)(?:\(| \{)", re.MULTILINE)
_LITERAL = re.compile(r'R"\(.*?\)"|"(?:\\.|[^"\\])*"|/\*.*?\*/', re.DOTALL)
_STANDARD_HEADERS = {
    "std::copy": "algorithm",
    "std::array": "array",
    "std::isnan": "cmath",
    "std::future": "future",
    "std::map": "map",
    "std::string": "string",
    "std::is_invocable": "type_traits",
    "std::vector": "vector",
}
_EVALUATORS_HEADER = 'extern "C" {\n#include "nir_constant_expressions.h"\n}'


def gtest_text(
    shader: Shader,
    mesa: Mesa | None = None,
    passes: Sequence[str] = (),
    name: str = "shader",
    *,
    version: spellings.Version | None = None,
) -> str:
    """A C++ file with one test, which builds a valid shader and runs the passes. Raises `Refused`.

    The passes run in `mesa` first. If they fail there, the test fails until they are fixed. Without `mesa`, the test
    is for `version`, or else for Mesa 25.0.
    """
    if passes and mesa is None:
        raise BadCall("a test of passes needs a build of Mesa to run them in; give --mesa BUILD")
    validate(require_whole(shader)).raise_if_failed()
    version = mesa.version if mesa else version or REFERENCE
    if version < OLDEST:
        raise Refused("irval writes tests for Mesa {}.{} and later; name a newer build or version".format(*OLDEST))

    code, above, target = Code(), [], Target(version, mesa)
    try:
        prepared = target.prepared(shader)
        built, lowers_continues = adapted(prepared, version)
        reading = Reading(built, mesa.facts if mesa else Facts(), version)
        _write_shader(code, reading, mesa)
    except Refused as refusal:
        raise Refused(refusal.message, refusal.line, shown_path(shader.source.path) if shader.source else "") from None
    code.add('nir_validate_shader(b->shader, "as built");')
    if lowers_continues:
        code.add("nir_lower_continue_constructs(b->shader);")
    # It computes metadata, as it does in the shim. A pass can leave only such metadata stale.
    code.add('nir_validate_ssa_dominance(b->shader, "before any pass");')
    remarks = Code()
    if mesa and passes:
        from irval.mesa.gtest.expectations import write_passes  # It loads the interpreter.

        code.paragraph()
        calls, finding = write_passes(code, prepared, mesa, passes)
        remarks.comment(finding)
        above = list(dict.fromkeys(text for each in calls for text in each.declarations()))
    elif mesa:
        mesa.run(prepared)  # The build refuses by name what would not compile.
    if reading.gaps:
        remarks.comment(f"The dump does not show {', '.join(gap.what for gap in reading.gaps)}, so irval chose.")
    if target.left_out:
        remarks.comment(f"This Mesa has no place for the dump's flags {', '.join(sorted(target.left_out))}.")
    remarks.paragraph()
    body = "\n".join(remarks.lines + code.lines).rstrip()
    return _file(name_like(name), shader.stage or "compute", version, above, body)


def _write_shader(code: Code, reading: Reading, mesa: Mesa | None) -> None:
    shader, declared = reading.shader, Declarations(code, reading)
    first = shader.entrypoint
    if first is None:
        raise Refused("the shader has no function with a body")
    instrs = [instr for function in shader.impls for instr in function.instructions()]
    used = {instr.var for instr in instrs if isinstance(instr, Deref) and instr.var}
    write_header(code, reading, mesa)
    declared.declare_variables([*shader.variables, *reading.unlisted_variables], used)
    declared.declare_functions(first, {instr.callee for instr in instrs if isinstance(instr, Call)})
    for function in sorted(shader.impls, key=lambda function: function is not first):
        if function is not first:
            code.add(f"_b = nir_builder_at(nir_after_impl(nir_function_impl_create({declared.functions[function]})));")
        if function.preamble:
            code.add(f"b->impl->preamble = {declared.functions[function.preamble]};")
        declared.declare_variables(function.variables, used)
        Body(code, reading, declared, function).write()


def _file(name: str, stage: str, version: spellings.Version, above: list[str], body: str) -> str:
    fixture = f"{name}_test"
    fixture = fixture if fixture != "nir_test" else "nir_shader_test"
    constructor = f'{fixture}()\n{INDENT}: nir_test::nir_test("{fixture}", {spellings.stage(stage)})\n{{\n}}'
    members = "\n\n".join([constructor, *_helpers_for(body)])
    standard = "".join(f"#include <{header}>\n" for word, header in _STANDARD_HEADERS.items() if word in members + body)
    parts = [
        "/*\n * SPDX-License-Identifier: MIT\n */",
        "/* Written by `irval export` for Mesa {}.{}. */".format(*version),
        standard.rstrip(),
        '#include "nir_test.h"',
        _EVALUATORS_HEADER if "nir_eval_const_opcode" in members else "",
        *above,
        "namespace {",
        f"class {fixture} : public nir_test {{\nprotected:\n{indent(members, INDENT)}\n}};",
        "} /* namespace */",
        f"TEST_F({fixture}, regression)\n{{\n{body}\n}}",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _helpers_for(body: str) -> list[str]:
    """Those that the test uses, and those that they use. Each comes after all that it uses."""
    words, chosen = _words(body), []
    helpers = "\n".join(Path(__file__).with_name(name).read_text() for name in _HELPER_FILES)
    for helper in reversed(_HELPER_START.split(helpers.rstrip())):
        if _HELPER_NAME.findall(helper)[0] in words:
            chosen.append(helper)
            words |= _words(helper)
    return chosen[::-1]


def _words(code: str) -> set[str]:
    return set(re.findall(r"\w+", _LITERAL.sub("", code)))

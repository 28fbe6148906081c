"""The C++ that builds a function's body: the same instructions, in the same order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import partial

from irval.ir import (
    Alu,
    Block,
    Call,
    Const,
    Def,
    Deref,
    Function,
    If,
    Instr,
    Intrinsic,
    Jump,
    Loop,
    Phi,
    Tex,
    Undef,
    ops,
)
from irval.ir.indices import int_index
from irval.ir.nodes import CFNode, NamedIndex
from irval.mesa import spellings
from irval.mesa.errors import Refused
from irval.mesa.gtest import values
from irval.mesa.gtest.cpp import Code, as_enum, braces, call
from irval.mesa.gtest.declarations import Declarations
from irval.mesa.spellings import Fields
from irval.mesa.unprinted.array_indices import index_holders
from irval.mesa.unprinted.reading import Reading

_BUILDER_STATE = {"exact": "false", "fp_fast_math": "0", "fp_math_ctrl": "nir_fp_fast_math"}
_CONTINUE_IS_ADDED_FIRST = (26, 1)
_NAMED_CONSTANTS: dict[tuple[int, ...], str] = {(0,): "zero", (1,): "one"}
_LAST_INSTR = "nir_builder_last_instr(b)"


class Body:
    def __init__(self, code: Code, reading: Reading, declared: Declarations, function: Function) -> None:
        self._code, self._reading, self._declared, self._function = code, reading, declared, function
        self._holders = index_holders(function)
        self._hidden_uses = Counter(self._holders.values())
        self._defs: dict[Def, str] = {}
        """An expression of type `nir_def *` for each value."""
        self._pointers: dict[Def, str] = {}
        """An expression for the instruction of each deref and phi."""
        self._late_phis: list[tuple[Block, Phi]] = []
        self._index_structs: dict[str, str] = {}
        self._state: Fields = dict(_BUILDER_STATE)

    def write(self) -> None:
        pending: list[CFNode | Callable[[], None]] = [*reversed(self._function.body)]
        while pending:
            node = pending.pop()
            if isinstance(node, Block):
                self._block(node)
            elif isinstance(node, If | Loop):
                pending += reversed(self._open(node))
            else:
                node()
        self._set_state({})
        self._code.paragraph()
        numbers = {block: number for number, block in enumerate(self._function.blocks())}
        for block, phi in self._late_phis:
            srcs = [braces([numbers[src.pred], self._defs[src.value]]) for src in phi.srcs]
            self._code.add(call("insert_phi", self._pointers[phi.dest], numbers[block], braces(srcs)) + ";")
        self._code.paragraph()

    def _open(self, node: If | Loop) -> list[CFNode | Callable[[], None]]:
        """Push an if or a loop, and return what follows up to its end."""
        first, second = node.bodies
        if isinstance(node, If):
            self._push_if(node)
            middle, end = "nir_push_else", "nir_pop_if"
            is_empty = len(second) == 1 and isinstance(second[0], Block) and second[0].first is None
        else:
            self._push_loop(node)
            middle, end, is_empty = "nir_push_continue", "nir_pop_loop", not second
        self._code.indent(1)
        rest = [] if is_empty else [partial(self._step, middle, 1), *second]
        return [*first, *rest, partial(self._step, end, 0)]

    def _push_if(self, node: If) -> None:
        control = f"->control = {spellings.selection_control(node.control)}" if node.control else ""
        self._code.add(f"nir_push_if(b, {self._defs[node.condition.value]}){control};")

    def _push_loop(self, node: Loop) -> None:
        code = self._code
        adds_continue = node.continue_body and self._reading.version >= _CONTINUE_IS_ADDED_FIRST
        if not (adds_continue or node.control):
            code.add("nir_push_loop(b);")
            return
        loop = code.declare("nir_loop *", code.name("the", "loop"), "nir_push_loop(b)")
        if node.control:
            code.add(f"{loop}->control = {spellings.loop_control(node.control)};")
        if adds_continue:
            code.add(f"nir_loop_add_continue_construct({loop});")

    def _step(self, function: str, indent: int) -> None:
        self._code.indent(-1)
        self._code.add(f"{function}(b, NULL);")
        self._code.indent(indent)

    def _block(self, block: Block) -> None:
        phis = block.phis
        ends = _ends_of_if_before(block) if phis else []
        merges_if = all([src.pred for src in phi.srcs] == ends for phi in phis)
        for instr in block:
            if not isinstance(instr, Phi):
                self._instruction(instr)
            elif merges_if:
                self._emit(instr, call("nir_if_phi", "b", *self._sources(instr)))
            else:
                made = call("create_phi", instr.dest.num_components, instr.dest.bit_size)
                self._point(instr.dest, self._code.declare("nir_phi_instr *", self._name(instr), made))
                self._late_phis.append((block, instr))

    def _instruction(self, instr: Instr) -> None:
        match instr:
            case Const() if self._is_only_for_next(instr) and not isinstance(instr.next, Tex | Call):
                self._defs[instr.dest] = values.constant_call(instr)
            case Const():
                self._emit(instr, values.constant_call(instr))
            case Undef():
                self._emit(instr, call("undef_here", instr.dest.num_components, instr.dest.bit_size))
            case Alu():
                self._alu(instr)
            case Deref():
                self._deref(instr)
            case Intrinsic():
                self._intrinsic(instr)
            case Tex():
                self._tex(instr)
            case Jump() if not instr.targets:
                self._emit(instr, call("nir_jump", "b", f"nir_jump_{instr.kind}"))
            case Call():
                self._call(instr)
            case _:
                what = "a goto" if isinstance(instr, Jump) else "a parallel copy"
                raise Refused(f"irval cannot write {what} with nir_builder", instr.line)

    def _alu(self, alu: Alu) -> None:
        fields = self._reading.alu_fields(alu)
        self._set_state({name: value for name, value in fields.items() if name in _BUILDER_STATE})
        self._emit(alu, values.alu_call(alu, self._sources(alu)))
        own = {name: value for name, value in fields.items() if name not in _BUILDER_STATE}
        self._code.assign(f"nir_instr_as_alu({_LAST_INSTR})->", own)

    def _set_state(self, fields: Fields) -> None:
        """The builder gives its float controls to each instruction."""
        wanted: Fields = {**_BUILDER_STATE, **{name: "true" if value == 1 else value for name, value in fields.items()}}
        self._code.assign("b->", {name: value for name, value in wanted.items() if self._state[name] != value})
        self._state = wanted

    def _deref(self, deref: Deref) -> None:
        shader, dest = self._reading.shader, deref.dest
        if deref.var is not None:
            size = 1, (shader.info.number("ptr_size") or 0) if shader.stage == "kernel" else 32
        else:
            size = deref.srcs[0].value.num_components, deref.srcs[0].value.bit_size
        resized = {"num_components": dest.num_components, "bit_size": dest.bit_size}
        if size == tuple(resized.values()):
            resized = {}
        if deref.var and not resized and self._is_only_for_next(deref) and _is_variable_access(deref):
            return  # nir_load_var or nir_store_var builds it.
        made = self._deref_call(deref)
        fields: Fields = {f"def.{name}": value for name, value in resized.items()}
        fields |= {"arr.in_bounds": "true"} if "in bounds" in deref.remarks else {}
        if dest.uses or fields:
            self._point(dest, self._code.declare("nir_deref_instr *", self._name(deref), made))
            self._code.assign(f"{self._pointers[dest]}->", fields)
        else:
            self._code.add(f"{made};")

    def _deref_call(self, deref: Deref) -> str:
        function = f"nir_build_deref_{deref.kind}"
        if deref.var is not None:
            return call(function, "b", self._declared.variables[deref.var])
        source = deref.srcs[0].value
        if deref.kind == "cast":
            modes = as_enum("nir_variable_mode", spellings.modes(deref.modes))
            layout = [deref.layout.get(name, 0) for name in ("ptr_stride", "align_mul", "align_offset")]
            function, layout = (f"{function}_with_alignment", layout) if any(layout[1:]) else (function, layout[:1])
            return call(function, "b", self._defs[source], modes, self._declared.type(deref.type, deref.line), *layout)
        parent = self._pointers[source]
        if deref.kind == "struct":
            return call(function, "b", parent, self._reading.member_index(deref))
        if deref in self._holders:
            return call(function, "b", parent, self._defs[self._holders[deref]])
        if deref.const_index is not None:
            return call(function, "b", parent, call("nir_imm_intN_t", "b", deref.const_index, deref.dest.bit_size))
        return call(function, "b", parent, *self._sources(deref)[1:])

    def _intrinsic(self, instr: Intrinsic) -> None:
        if values.is_plain_access(instr):
            self._emit(instr, self._plain_access(instr))
            return
        if any("fp_math_ctrl" in signature.indices for signature in ops.intrinsic(instr.op).signatures):
            self._set_state({})
        made, later = values.intrinsic_call(instr, self._sources(instr), self._reading.version, self._index_struct)
        self._emit(instr, made)
        for name, value in later.items():
            self._code.add(call(f"nir_intrinsic_set_{name}", f"nir_instr_as_intrinsic({_LAST_INSTR})", value) + ";")

    def _plain_access(self, instr: Intrinsic) -> str:
        first, *others = (src.value for src in instr.srcs)
        if instr.op == "store_deref":
            mask = int_index(instr, "write_mask", (1 << others[0].num_components) - 1)
            rest = [self._defs[others[0]], hex(mask)]
        else:
            rest = [self._pointers[other] for other in others]
        if first in self._pointers:
            return call(f"nir_{instr.op}", "b", self._pointers[first], *rest)
        assert isinstance(first.instr, Deref) and first.instr.var
        return call(f"nir_{instr.op.removesuffix('_deref')}_var", "b", self._declared.variables[first.instr.var], *rest)

    def _index_struct(self, index: str, fields: Fields) -> str:
        key = repr((index, fields))
        if key not in self._index_structs:
            stem = str(fields.get("location", "")).split("_", 2)[-1] or "output"
            name = self._code.name(stem, index.removeprefix("io_"))
            self._index_structs[key] = self._code.declare(f"nir_{index.removesuffix('2')}", name, "{}")
            self._code.assign(f"{name}.", fields)
        return self._index_structs[key]

    def _tex(self, tex: Tex) -> None:
        code, dest = self._code, tex.dest
        name = code.declare(
            "nir_tex_instr *", self._name(tex), call("nir_tex_instr_create", "b->shader", len(tex.srcs))
        )
        code.assign(f"{name}->", self._reading.tex_fields(tex))
        for index, src in enumerate(tex.srcs):
            made = call("nir_tex_src_for_ssa", spellings.tex_source(src.kind), self._defs[src.value])
            code.add(f"{name}->src[{index}] = {made};")
        code.add(call("nir_def_init", f"&{name}->instr", f"&{name}->def", dest.num_components, dest.bit_size) + ";")
        code.add(f"nir_builder_instr_insert(b, &{name}->instr);")
        self._point(dest, name)

    def _call(self, instr: Call) -> None:
        callee, srcs = self._declared.functions[instr.callee], self._sources(instr)
        if instr.args:
            self._emit(instr, call("nir_call_indirect" if instr.indirect else "nir_call", "b", callee, *srcs))
        else:
            self._emit(instr, call(f"nir_build_{'indirect_' if srcs else ''}call", "b", callee, *srcs, 0, "NULL"))

    def _sources(self, instr: Instr) -> list[str]:
        return [self._defs[src.value] for src in instr.srcs]

    def _emit(self, instr: Instr, made: str) -> None:
        if instr.dest is not None and (instr.dest.uses or self._hidden_uses[instr.dest]):
            self._defs[instr.dest] = self._code.declare("nir_def *", self._name(instr), made)
        else:
            self._code.add(f"{made};")

    def _point(self, value: Def, pointer: str) -> None:
        self._pointers[value], self._defs[value] = pointer, f"&{pointer}->def"

    def _is_only_for_next(self, instr: Const | Deref) -> bool:
        """Whether the next instruction has its only use, and can so build it as an argument."""
        users = [use.user for use in instr.dest.uses]
        if hidden := self._hidden_uses[instr.dest]:
            return (
                not users
                and hidden == 1
                and isinstance(instr.next, Deref)
                and self._holders.get(instr.next) is instr.dest
            )
        return users == [instr.next]

    def _name(self, instr: Instr) -> str:
        """The user's name for the result, or else what it is and its number in the text."""
        assert instr.dest is not None
        index = instr.dest.index
        if isinstance(index, NamedIndex):
            return self._code.name(index.name, "val")
        return self._code.name(_subject(instr), max(index, 0))


def _subject(instr: Instr) -> str:
    if isinstance(instr, Intrinsic) and instr.op == "load_deref" and isinstance(instr.srcs[0].value.instr, Deref):
        return _subject(instr.srcs[0].value.instr).removesuffix(" deref")
    if isinstance(instr, Deref):
        name = spellings.own_name(instr.var.name) if instr.var else instr.member
        return f"{name or ('cast' if instr.kind == 'cast' else 'element')} deref"
    if isinstance(instr, Const):
        return _NAMED_CONSTANTS.get(tuple(instr.values), "imm")
    if isinstance(instr, Alu | Intrinsic | Tex):
        return instr.op.removeprefix("load_")
    return type(instr).__name__


def _is_variable_access(deref: Deref) -> bool:
    user = deref.next
    is_access = isinstance(user, Intrinsic) and user.op != "copy_deref" and values.is_plain_access(user)
    return is_access and user is not None and user.srcs[0].value is deref.dest


def _ends_of_if_before(block: Block) -> list[CFNode]:
    """The last blocks of the two branches of the if that comes just before a block, if one does."""
    if not block.preds or not isinstance(construct := block.preds[0].parent, If) or construct.parent is None:
        return []
    body = next(body for body in construct.parent.bodies if construct in body)
    return [branch[-1] for branch in construct.bodies] if body[body.index(construct) + 1] is block else []

"""The commands that build a function's instructions and control flow."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count

from irval.ir import nodes
from irval.ir.cfg import values_in
from irval.ir.indices import MOST_COMPONENTS
from irval.ir.nodes import Block, CFNode, Def, Function, If, Instr, Loop, Src
from irval.mesa import spellings
from irval.mesa.declarations import Undeclared
from irval.mesa.encode_declarations import Declarer
from irval.mesa.errors import Refused
from irval.mesa.intrinsics import as_built
from irval.mesa.shim import Shim
from irval.mesa.unprinted.array_indices import index_holders
from irval.text import plural

_BIT_SIZES = (1, 8, 16, 32, 64)
_IN_ORDER = 0xFEDCBA9876543210
_INDEX_BITS = 32
_INDEX_STRUCTS = {"io_semantics": "nir_io_semantics", "io_xfb": "nir_io_xfb", "io_xfb2": "nir_io_xfb"}
_MOST_KEPT_NUMBER = 1 << 20  # Mesa's passes make tables as long as the highest number.


class BodyEncoder:
    def __init__(self, shim: Shim, declarer: Declarer, function: Function) -> None:
        self.shim, self.declarer, self.function = shim, declarer, function
        self.request, self.reading, self.value = declarer.request, declarer.reading, shim.declared.value
        self.blocks = function.blocks()
        values = values_in(self.blocks)
        numbers = {value.index for value in values}
        keeps_numbers = len(numbers) == len(values) and all(0 <= number < _MOST_KEPT_NUMBER for number in numbers)
        self.numbers = {value: int(value.index) if keeps_numbers else at for at, value in enumerate(values)}
        self.new_numbers = count(max(self.numbers.values(), default=-1) + 1)
        self.holders = index_holders(function)
        self.contents = {block: list(self._with_index_constants(block)) for block in self.blocks}
        self.objects: dict[Def, int] = {}

    def _with_index_constants(self, block: Block) -> Iterator[Instr]:
        for instr in block:
            if isinstance(instr, nodes.Deref) and instr.const_index is not None and instr not in self.holders:
                holder = self.holders[instr] = Def(instr.dest.bit_size)
                self.numbers[holder] = next(self.new_numbers)
                yield nodes.Const(holder, (instr.const_index % (1 << holder.bit_size),), line=instr.line)
            yield instr

    def encode(self, impl: int) -> dict[int, Instr]:
        """Returns each instruction by the number of its object."""
        request = self.request
        instrs = [instr for block in self.blocks for instr in self.contents[block]]
        self._declare_types(instrs)
        # Each instruction is one object, so a source can name a value that is still to be made.
        made = {instr: number for number, instr in enumerate(instrs, request.next_object)}
        self.objects = {instr.dest: number for instr, number in made.items() if instr.dest}
        for instr in instrs:
            request.line = instr.line
            self._instr(instr)

        request.command("select", impl)
        request.set("nir_function_impl", {"ssa_alloc": next(self.new_numbers)})
        if self.function.preamble:
            request.link("nir_function_impl", "preamble", self.declarer.callee(self.function.preamble))
        request.command("body", impl)
        self._control_flow()
        every_block = [*self.blocks, self.function.end_block]
        blocks = dict(zip(every_block, count(request.make("blocks", count=len(every_block))), strict=False))
        for block, number in blocks.items():
            if contents := self.contents.get(block):
                request.command("place", number, len(contents), *(made[instr] for instr in contents))
            if block.divergent is not None:
                request.command("select", number)
                self._mark("nir_block", ("divergent",), block.divergent)
        for phi in (instr for instr in instrs if isinstance(instr, nodes.Phi)):
            self.request.line = phi.line
            for src in phi.srcs:
                if src.pred not in blocks:
                    raise Refused(f"there is no block {src.pred!r}")
                request.command("incoming", made[phi], blocks[src.pred], self._source(src))
        return {number: instr for instr, number in made.items()}

    def _declare_types(self, instrs: list[Instr]) -> None:
        for instr in instrs:
            if isinstance(instr, nodes.Deref):
                self.request.line = instr.line
                self.declarer.type(instr.type, instr.line)

    def _control_flow(self) -> None:
        request = self.request
        pending: list[CFNode | tuple[str, int]] = [*reversed(self._alternating(self.function.body))]
        while pending:
            node = pending.pop()
            if isinstance(node, tuple):
                request.command(*node)
            elif not isinstance(node, Block):
                self.request.line = node.line
                made = self._if(node) if isinstance(node, If) else self._loop(node)
                first, second = node.bodies
                pending.append(("leave", made))
                if second or isinstance(node, If):
                    pending += [
                        *reversed(self._alternating(second)),
                        ("else" if isinstance(node, If) else "continue", made),
                    ]
                pending += reversed(self._alternating(first))

    def _alternating(self, body: list[CFNode]) -> list[CFNode]:
        if len(body) % 2 == 0 or any(isinstance(node, Block) == bool(at % 2) for at, node in enumerate(body)):
            raise Refused("irval gives Mesa only structured control flow, with one block between two ifs or loops")
        return body

    def _if(self, node: If) -> int:
        made = self.request.make("if", self._source(node.condition))
        self.request.set("nir_if", {"control": spellings.selection_control(node.control)})
        return made

    def _loop(self, node: Loop) -> int:
        if node.continue_body:
            self.request.declared.field("nir_loop", "continue_list")
        made = self.request.make("loop")
        self.request.set("nir_loop", {"control": spellings.loop_control(node.control)})
        if node.divergent is not None:
            self._mark("nir_loop", ("divergent", "divergent_break", "divergent_continue"), node.divergent)
        return made

    def _mark(self, struct: str, paths: tuple[str, ...], divergent: bool) -> None:
        """Set those marks of divergence that this Mesa has."""
        self.request.set(struct, {path: divergent for path in paths if self.request.declared.find(struct, path)})

    def _source(self, src: Src | Def) -> int:
        value = src if isinstance(src, Def) else src.value
        if value not in self.objects:
            raise Refused(f"{value!r} is not defined in this function")
        return self.objects[value]

    def _make(self, command: str, struct: str, dest: Def | None, *words: int) -> None:
        """Make an instruction that may have a result."""
        if dest is None:
            self.request.make(command, 0, 0, 0, *words)
            return
        if dest.bit_size not in _BIT_SIZES or not 0 < dest.num_components <= MOST_COMPONENTS:
            raise Refused(f"Mesa has no values of the size {dest.bit_size}x{dest.num_components}")
        self.request.make(command, dest.num_components, dest.bit_size, self.numbers[dest], *words)
        if dest.divergent is not None:
            self._mark(struct, ("def.divergent", "dest.ssa.divergent", "dest.dest.ssa.divergent"), dest.divergent)

    def _instr(self, instr: Instr) -> None:
        match instr:
            case nodes.Alu():
                self._alu(instr)
            case nodes.Intrinsic():
                self._intrinsic(instr)
            case nodes.Deref():
                self._deref(instr)
            case nodes.Const():
                if len(instr.values) != instr.dest.num_components:
                    raise Refused(f"the constant needs {plural(instr.dest.num_components, 'value')}")
                self._make("const", "nir_load_const_instr", instr.dest, *instr.values)
            case nodes.Undef():
                self._make("undef", "nir_undef_instr", instr.dest)
            case nodes.Phi():
                self._make("phi", "nir_phi_instr", instr.dest)
            case nodes.Tex():
                kinds = [self.value(spellings.tex_source(src.kind)) for src in instr.srcs]
                srcs = [word for pair in zip(map(self._source, instr.srcs), kinds, strict=True) for word in pair]
                self._make("tex", "nir_tex_instr", instr.dest, len(kinds), *srcs)
                self.request.set("nir_tex_instr", self.reading.tex_fields(instr))
            case nodes.Jump() if not instr.targets:
                self.request.make("jump", self.value(f"nir_jump_{instr.kind}"))
            case nodes.Call() if not instr.indirect:
                if len(instr.srcs) != len(instr.callee.params or ()):
                    raise Refused(f"`{instr.callee.name}` has {plural(len(instr.callee.params or ()), 'parameter')}")
                self.request.make("call", self.declarer.callee(instr.callee), *map(self._source, instr.srcs))
            case _:
                kinds_of = {
                    nodes.Jump: "a `goto`",
                    nodes.Call: "an indirect call",
                    nodes.ParallelCopy: "a parallel copy",
                }
                raise Refused(f"irval cannot give Mesa {kinds_of.get(type(instr), 'an unreadable instruction')}")

    def _alu(self, instr: nodes.Alu) -> None:
        if instr.op not in self.shim.opcodes:
            raise Undeclared(f"no opcode `{instr.op}`")
        inputs, allowed_controls = self.shim.opcodes[instr.op]
        if inputs != len(instr.srcs):
            raise Refused(f"in this Mesa, `{instr.op}` has {plural(inputs, 'source')}")
        srcs = [word for src in instr.srcs for word in (self._source(src), _swizzle(src))]
        self._make("alu", "nir_alu_instr", instr.dest, self.value(f"nir_op_{instr.op}"), *srcs)
        fields = self.reading.alu_fields(instr)
        if "fp_math_ctrl" in fields and not instr.fp_math:  # An older `!` or header applies to any opcode.
            fields["fp_math_ctrl"] = self.value(fields["fp_math_ctrl"]) & allowed_controls
        self.request.set("nir_alu_instr", fields)

    def _intrinsic(self, written: nodes.Intrinsic) -> None:
        request, instr = self.request, as_built(written, self.shim.intrinsics)
        signature = self.shim.intrinsics[instr.op]
        data = signature.data(instr)
        head = self.value(f"nir_intrinsic_{instr.op}"), data.num_components if data else 0
        self._make("intrinsic", "nir_intrinsic_instr", instr.dest, *head, *map(self._source, instr.srcs))
        if request.declared.find("nir_intrinsic_instr", "name") and (label := self._label(instr)):
            request.set_text("nir_intrinsic_instr", "name", label)
        first = request.declared.field("nir_intrinsic_instr", "const_index").start
        for name, value in spellings.index_values(instr, self.reading.version).items():
            if name not in signature.indices:
                raise Undeclared(f"no index `{name}` in @{instr.op}")
            start = first + _INDEX_BITS * signature.indices[name]
            if isinstance(value, dict):
                request.set(_INDEX_STRUCTS[name], value, start)
            elif value:
                request.set_bits(start, _INDEX_BITS, value, name)

    def _label(self, instr: nodes.Intrinsic) -> str:
        """A lowered input or output keeps its variable's name, which Mesa prints as a comment."""
        source = self.reading.shader.source
        if not (source and instr.line and "io_semantics" in instr.indices):
            return ""
        return source.lines[source.position(instr.line)].partition("//")[2].strip()

    def _deref(self, instr: nodes.Deref) -> None:
        request, declarer = self.request, self.declarer
        srcs: list[Src | Def] = [*instr.srcs, *([self.holders[instr]] if instr in self.holders else [])]
        if len(srcs) != {"var": 0, "array": 2, "ptr_as_array": 2}.get(instr.kind, 1):
            raise Refused(f"the deref_{instr.kind} has {plural(len(srcs), 'source')}")
        kind = self.value(f"nir_deref_type_{instr.kind}")
        self._make("deref", "nir_deref_instr", instr.dest, kind, *map(self._source, srcs))
        request.link("nir_deref_instr", "type", declarer.type(instr.type, instr.line))
        fields = {"modes": spellings.modes(instr.modes)} | {f"cast.{key}": at for key, at in instr.layout.items()}
        if instr.kind == "struct":
            fields["strct.index"] = self.reading.member_index(instr)
        if "in bounds" in instr.remarks:
            fields["arr.in_bounds"] = 1
        request.set("nir_deref_instr", fields)
        if instr.var is not None:
            if instr.var not in declarer.variables:
                raise Refused(f"the variable `{instr.var.name}` is not declared")
            request.link("nir_deref_instr", "var", declarer.variables[instr.var])


def _swizzle(src: Src) -> int:
    """Four bits for each channel. Those that are not read are in order, as in a new instruction of Mesa's."""
    if src.swizzle is None:
        return _IN_ORDER
    used = 4 * len(src.swizzle)
    return sum(channel << 4 * at for at, channel in enumerate(src.swizzle)) | _IN_ORDER >> used << used

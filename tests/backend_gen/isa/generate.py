"""Random instructions in the form that the decoder gives them. `plain` keeps to what Intel's syntax can say."""

from attrs import evolve

from irval.backend_gen.isa import Cond, Instruction, Op, Pred, Target, Type, grf
from irval.backend_gen.isa.dialect import without_unwritable
from irval.backend_gen.isa.instruction import Flag
from irval.backend_gen.isa.opcodes import Form, MathFn, ThreadControl
from irval.backend_gen.isa.operands import SCALAR, File, Imm, Indirect, Reg, Region, arf

ALIGN1_PREDICATES = [pred for pred in Pred if pred < Pred.X]
ALIGN16_PREDICATES = [Pred.NORMAL, Pred.ANY4H, Pred.ALL4H]
ARCHITECTURE_REGISTERS = [
    (File.NULL, 0),
    (File.A, 0),
    (File.ACC, 0),
    (File.ACC, 1),
    (File.F, 1),
    (File.SR, 0),
    (File.CR, 0),
    (File.IP, 0),
]


class Generator:
    def __init__(self, random, target, plain=False):
        self.random, self.target, self.plain = random, target, plain
        self.pick = random.choice
        newer = [Type.UQ, Type.Q, Type.HF] if target.has_half_type else []
        self.types = [Type.UB, Type.B, Type.UW, Type.W, Type.UD, Type.D, Type.F, Type.DF, *newer]
        self.short_immediates = [Type.UW, Type.W, Type.UD, Type.D, Type.F, Type.UV, Type.V, Type.VF, *newer[2:]]
        self.long_immediates = [Type.UQ, Type.Q, Type.DF] if newer else []

    def chance(self, one_in=2):
        return self.random.randrange(one_in) == 0

    def instruction(self):
        ops = [op for op in Op if self.target in op.targets]
        # iga64 1.1 fails on these two, even in its own listings.
        op = self.pick([op for op in ops if not (self.plain and self.target is Target.HSW and op in (Op.DIM, Op.BRC))])
        if op.form is Form.NULLARY:
            return Instruction(op)
        exec_size = self.pick([1, 2, 4, 8, 16, 32])
        inst = Instruction(
            op,
            exec_size,
            channel_offset=self.random.randrange(0, 32, max(4, exec_size)),
            no_mask=self.chance(),
            breakpoint=self.chance(6),
        )
        inst = (self.ret if op is Op.RET else getattr(self, op.form.name.lower()))(inst)
        if self.chance() and op not in (Op.DIM, Op.ELSE, Op.ENDIF, Op.WAIT):
            choices = ALIGN16_PREDICATES + [Pred.X, Pred.W] * (not self.plain) if inst.align16 else ALIGN1_PREDICATES
            inst = evolve(inst, pred=self.pick(choices), pred_inverse=self.chance())
        if self.plain:
            inst = without_unwritable(inst, self.target)[0]
            inst = evolve(inst, pred_inverse=inst.pred_inverse and inst.pred is not None)
        if inst.pred or inst.cond or (inst.math and inst.math.is_macro):
            inst = evolve(inst, flag=Flag(self.pick([0, 1]), self.pick([0, 1])))
        return inst

    def computation(self, inst):
        return evolve(
            inst,
            saturate=self.chance(4),
            acc_write=self.chance(4),
            thread_control=self.pick(list(ThreadControl)),
            no_dd_check=self.chance(4),
            no_dd_clear=self.chance(4),
            cond=self.pick(list(Cond)) if inst.op not in (Op.MATH, Op.DIM) and self.chance() else None,
        )

    def register(self, region, align16=False):
        type = self.pick(self.types)
        step = 16 if align16 else type.size
        if self.chance(6):
            subreg = self.random.randrange(self.target.address_subregisters)
            address = Indirect(subreg, self.random.randrange(-512, 512, 16 if align16 else 1))
            return Reg(File.GRF, type=type, region=region, indirect=address)
        if self.chance(6):
            return Reg(*self.pick(ARCHITECTURE_REGISTERS), type=type, region=region)
        return Reg(File.GRF, self.random.randrange(128), self.random.randrange(0, 32, step), type, region)

    def dst(self, align16=False):
        stride = 1 if align16 else self.pick([1, 2, 4])
        dst = self.register(Region(stride, 1, stride), align16)
        return evolve(dst, writemask=self.random.randrange(16)) if align16 else dst

    def modified(self, reg):
        return evolve(reg, negate=self.chance(3), absolute=self.chance(3))

    def swizzle(self):
        return tuple(self.random.randrange(4) for _ in range(4))

    def source(self, align16=False):
        region = Region(self.pick([0, 1, 2, 4, 8, 16, 32]), self.pick([1, 2, 4, 8, 16]), self.pick([0, 1, 2, 4]))
        reg = self.modified(self.register(region, align16))
        if align16:
            row = 2 if reg.type.size == 8 else 4
            return evolve(reg, region=Region(self.pick([0, row]), row, 1), swizzle=self.swizzle())
        return evolve(reg, region=region._replace(vstride=None)) if reg.indirect and self.chance() else reg

    def immediate(self, types):
        type = self.pick(types)
        bits = self.random.getrandbits(type.immediate_bits)
        return Imm(bits >> self.random.randrange(type.immediate_bits) if self.chance() else bits, type)

    def basic(self, inst, count):
        align16 = not self.plain and self.chance(5)
        sources = [self.source(align16) for _ in range(count)]
        if inst.op is Op.DIM:
            sources = [self.immediate([Type.DF])]
        elif self.chance(3):
            sources[-1] = self.immediate(self.short_immediates + self.long_immediates * (count == 1))
        dst = self.dst(align16)
        if self.plain and not self.is_sayable(inst, dst, sources):
            return self.basic(inst, count)
        return self.computation(evolve(inst, dst=dst, srcs=tuple(sources), align16=align16))

    def is_sayable(self, inst, dst, sources):
        registers = [operand for operand in (dst, *sources) if isinstance(operand, Reg)]
        if inst.op is Op.MATH:
            is_direct = all(reg.file is File.GRF and not reg.indirect for reg in registers)
            return is_direct and (not self.target.has_restricted_math_operands or len(registers) > len(sources))
        return all(isinstance(src, Imm) or src.file is File.GRF for src in sources[1:])

    def unary(self, inst):
        return self.basic(inst, 1)

    def binary(self, inst):
        return self.basic(inst, 2)

    def macro(self, inst, count):
        type = self.pick([Type.F, Type.DF])
        row = 2 if type is Type.DF and inst.op is Op.MATH else 4

        def operand(region):
            return Reg(File.GRF, self.random.randrange(128), 0, type, region, mme=self.random.randrange(9))

        sources = tuple(self.modified(operand(Region(row, row, 1))) for _ in range(count))
        return self.computation(evolve(inst, dst=operand(Region(1, 1, 1)), srcs=sources, align16=True))

    def math(self, inst):
        function = self.pick([each for each in MathFn if self.target.has_math_macros or not each.is_macro])
        return (self.macro if function.is_macro else self.basic)(evolve(inst, math=function), function.sources)

    def ternary(self, inst):
        inst = evolve(inst, exec_size=max(4, inst.exec_size))
        if inst.op is Op.MADM:
            return self.macro(inst, 3)
        type = self.pick([Type.F, Type.D, Type.UD, Type.DF] + [Type.HF] * (self.target is Target.SKL))

        def source():
            own = self.pick([Type.F, Type.HF]) if type in (Type.F, Type.HF) and self.target is Target.SKL else type
            nr = self.random.randrange(128)
            if type is not Type.DF and self.chance():
                return self.modified(Reg(File.GRF, nr, self.random.randrange(0, 32, own.size), own, SCALAR))
            reg = self.modified(Reg(File.GRF, nr, self.pick([0, 16]), own, Region(4, 4, 1)))
            return reg if self.plain else evolve(reg, swizzle=self.swizzle())

        dst = Reg(File.GRF, self.random.randrange(128), self.pick([0, 16]), type, Region(1, 1, 1))
        dst = dst if self.plain else evolve(dst, writemask=self.random.randrange(16))
        return self.computation(evolve(inst, dst=dst, srcs=(source(), source(), source()), align16=True))

    def send(self, inst):
        dst = Reg(File.NULL) if self.chance(3) else grf(self.random.randrange(128), self.pick(self.types))
        return evolve(
            inst,
            dst=dst,
            srcs=(grf(self.random.randrange(128)),),
            sfid=self.random.randrange(2, 13),
            desc=arf(File.A) if self.chance(5) else self.random.getrandbits(29),
            ex_desc=self.random.getrandbits(16) << 16 if self.target is Target.SKL else 0,
            eot=self.chance(5),
            no_src_dep_set=self.target is Target.SKL and self.chance(5),
        )

    def split_send(self, inst):
        inst = self.send(inst)
        inst = evolve(inst, srcs=(*inst.srcs, Reg(File.NULL) if self.chance(4) else grf(self.random.randrange(128))))
        if self.chance(5):
            return evolve(inst, sfid=0, ex_desc=arf(File.A, 0, self.random.randrange(8)))
        return evolve(inst, ex_desc=inst.ex_desc | self.random.randrange(16) << 6)

    def wait(self, inst):
        return Instruction(Op.WAIT, srcs=(arf(File.N, 0, self.random.randrange(3)),), no_mask=True)

    def distance(self):
        return 0 if self.plain else self.random.randrange(-(2**18), 2**18, 8)

    def jip(self, inst):
        return evolve(inst, jip=self.distance())

    def jip_uip(self, inst):
        has_control = self.target.has_goto and inst.op in (Op.IF, Op.ELSE, Op.GOTO)
        uip = self.distance() if inst.op.has_uip(self.target) else None
        return evolve(inst, jip=self.distance(), uip=uip, branch_control=has_control and self.chance())

    def destination(self, inst):
        if self.chance(3):
            return evolve(inst, srcs=(grf(self.random.randrange(128), Type.D, self.random.randrange(8), SCALAR),))
        return evolve(inst, jip=self.distance())

    def jmpi(self, inst):
        return self.destination(Instruction(Op.JMPI, no_mask=True))

    def call(self, inst):
        return self.destination(evolve(inst, dst=grf(self.random.randrange(128), Type.D, 2, Region(1, 1, 1))))

    def ret(self, inst):
        return evolve(inst, srcs=(grf(self.random.randrange(128), Type.D, 2, Region(2, 2, 1)),))

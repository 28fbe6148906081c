"""Rules about which bytes an operand may reach."""

from irval.backend_gen.isa.legality.rule import ALU, BASIC, TERNARY, Problems, Subject, rule
from irval.backend_gen.isa.opcodes import Op
from irval.backend_gen.isa.operands import ARCHITECTURE_FILES, OWORD_BYTES, File, Reg, Type
from irval.backend_gen.isa.targets import GRF_BYTES, GRF_COUNT


def _align1_sources(subject: Subject) -> list[tuple[str, Reg]]:
    return [] if subject.inst.align16 or subject.inst.is_macro else subject.sources


@rule(BASIC)
def region_too_wide(subject: Subject) -> Problems:
    """A region's width is at most the execution size."""
    for name, src in _align1_sources(subject):
        if src.region.width > subject.inst.exec_size:
            yield f"{name}'s region {src.region} is wider than the execution size, {subject.inst.exec_size}"


@rule(BASIC)
def region_not_canonical(subject: Subject) -> Problems:
    """A stride or width that cannot matter has the one value that the hardware expects."""
    for name, src in _align1_sources(subject):
        vstride, width, hstride = src.region
        if width == 1 and hstride:
            yield f"{name}'s region {src.region} has a width of 1, so its horizontal stride must be 0"
        elif vstride is None:
            continue
        elif width == subject.inst.exec_size and (hstride or width == 1) and vstride != width * hstride:
            yield f"{name}'s region {src.region} is one row, so its vertical stride must be {width * hstride}"
        elif vstride == hstride == 0 and width != 1:
            yield f"{name}'s region {src.region} is one element, so its width must be 1"


@rule(BASIC)
def row_crosses_register(subject: Subject) -> Problems:
    """Only the vertical stride may lead into the next register."""
    for name, src in _align1_sources(subject):
        registers = [at // GRF_BYTES for at in subject.footprints.get(name, ())]
        width = src.region.width
        if any(len(set(registers[row : row + width])) > 1 for row in range(0, len(registers), width)):
            yield f"a row of {name}'s region {src.region}, from byte {src.offset}, lies in two registers"


@rule(ALU)
def operand_too_large(subject: Subject) -> Problems:
    """An operand lies within two registers."""
    for name, _ in subject.registers:
        if subject.span(name) > 2:
            yield f"{name} spans {subject.span(name)} registers"


@rule(ALU)
def operand_misaligned(subject: Subject) -> Problems:
    """An operand starts at a multiple of its type's size."""
    for name, reg in subject.registers:
        if reg.offset % reg.type.size:
            yield f"{name} is a :{reg.type.suffix} at byte {reg.offset}"


@rule(ALU, reads_numbers=True)
def register_out_of_range(subject: Subject) -> Problems:
    """Every byte of an operand is in a register that exists."""
    for name, reg in subject.registers:
        if reg.file is File.GRF:
            if reg.nr >= GRF_COUNT - 1 and reg.nr + subject.span(name) > GRF_COUNT:
                yield f"{name} reaches r{reg.nr + subject.span(name) - 1}"
        elif name in subject.footprints:
            reach = ARCHITECTURE_FILES[reg.file].reach
            if reg.file is File.A:
                reach = subject.target.address_subregisters * Type.UW.size
            if max(subject.footprints[name]) + reg.type.size > reach:
                yield f"{name} reaches past the end of {reg.file.name.lower()}{reg.nr}"


@rule(TERNARY)
def ternary_misaligned(subject: Subject) -> Problems:
    """A three-source operand that is not a scalar starts at a multiple of 16 bytes."""
    for name, reg in subject.registers:
        is_vector = subject.inst.exec_size > 1 and (name == "dst" or not reg.region.is_scalar)
        if is_vector and reg.offset % min(OWORD_BYTES, 4 * reg.type.size):
            yield f"{name} starts at byte {reg.offset}"


@rule(BASIC)
def align16_stride(subject: Subject) -> Problems:
    """An Align16 source steps by a whole row, or not at all."""
    if not subject.inst.align16:
        return
    for name, src in subject.sources:
        vstride, width, _ = src.region
        if width <= 4 and vstride not in (0, 2, 4):
            yield f"{name}'s vertical stride is {vstride}; Align16 allows 0, 2 and 4"


@rule(BASIC)
def indirect_addressing(subject: Subject) -> Problems:
    """Only src0 can have an address for each row, and the addresses fit in a0."""
    addresses = subject.target.address_subregisters
    for name, src in subject.sources:
        if src.indirect and src.region.vstride is None:
            rows = max(1, subject.inst.exec_size // src.region.width)
            if name != "src0":
                yield f"{name} has an address for each row"
            elif src.indirect.subreg + rows > addresses:
                yield f"{name} needs {rows} addresses from a0.{src.indirect.subreg}, and a0 holds {addresses}"


def _halves(subject: Subject, boundary: int) -> tuple[int, int]:
    """How many of the destination's elements lie below `boundary`, and how many do not."""
    low = len([at for at in subject.footprints["dst"] if at < boundary])
    return low, subject.inst.exec_size - low


@rule(BASIC, only_if=lambda target: target.dst_needs_even_split)
def dst_uneven_owords(subject: Subject) -> Problems:
    """From a two-register source, a one-register destination fills one of its halves, or both equally."""
    if subject.span("dst") == 1 and any(subject.span(name) == 2 for name, _ in _align1_sources(subject)):
        low, high = _halves(subject, OWORD_BYTES)
        if low and high and low != high:
            yield f"dst has {low} elements in the lower half of its register and {high} in the upper"


@rule(BASIC)
def dst_uneven_registers(subject: Subject) -> Problems:
    """Before Gen9, and for `math`, a two-register destination has half its elements in each."""
    needs_even_split = subject.target.dst_needs_even_split or subject.inst.op is Op.MATH
    if needs_even_split and subject.span("dst") == 2 and not subject.inst.align16:
        low, high = _halves(subject, GRF_BYTES)
        if low != high:
            yield f"dst has {low} elements in its first register and {high} in its second"


@rule(BASIC, only_if=lambda target: target.splits_by_register)
def source_does_not_follow_dst(subject: Subject) -> Problems:
    """When the destination moves to its second register, each source does too, but for scalars and src0's words."""
    if subject.span("dst") != 2:
        return
    dst_halves = [at // GRF_BYTES for at in subject.footprints["dst"]]
    widens = subject.dst.type.size == 4 and subject.dst.region.dst_stride == 1
    for name, src in _align1_sources(subject):
        starts = subject.footprints.get(name, [])
        if subject.span(name) == 1:
            is_packed_words = src.type in (Type.W, Type.UW) and starts == list(range(starts[0], starts[-1] + 1, 2))
            if not src.region.is_scalar and not (name == "src0" and widens and is_packed_words):
                yield f"dst spans two registers and {name} only one"
        elif subject.span(name) == 2:
            if [at // GRF_BYTES for at in starts] != dst_halves:
                yield f"{name} and dst move to their second registers at different channels"
            elif len(subject.inst.srcs) == 2 and starts[dst_halves.index(1)] - GRF_BYTES != src.offset:
                yield f"{name} starts at different offsets in its two registers"


@rule(ALU, only_if=lambda target: target.splits_by_register)
def second_half_mask(subject: Subject) -> Problems:
    """The second register of a destination takes the execution mask from 8 channels on, or 4 for 64-bit types."""
    if subject.span("dst") == 2 and not subject.inst.no_mask:
        step = 4 if subject.execution_type_size == 8 else 8
        if subject.inst.exec_size != 2 * step:
            half = subject.inst.exec_size // 2
            yield f"dst has {half} channels in each register, and the mask would move on by {step}"

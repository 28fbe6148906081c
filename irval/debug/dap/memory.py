"""Requests on memory and machine code. A code address is an offset into the kernel, and is no memory address."""

import base64
from bisect import bisect_left, bisect_right

from irval.debug.dap import requests
from irval.debug.dap.protocol import Json, without_nulls
from irval.debug.dap.view import View
from irval.debug.results import DebugError, MachineInstruction
from irval.debug.session import Session

_MAX_BYTES = 1 << 22
_END_OF_CODE = 1 << 32
_NO_INSTRUCTION = {"address": "-1", "instruction": "", "presentationHint": "invalid"}


def read_memory(view: View, arguments: requests.ReadMemory) -> Json:
    """Clients read whole pages, so as much is given as there is."""
    view.select_owner(arguments.memory_reference)
    session, address = view.session, arguments.memory_reference + arguments.offset
    wanted = min(max(arguments.count, 0), _MAX_BYTES)
    size = bisect_left(range(1, wanted + 1), True, key=lambda size: not _is_readable(session, address, size))
    data = base64.b64encode(session.read_memory(address, size) if size else b"").decode()
    return {"address": f"{address:#x}", "data": data, "unreadableBytes": wanted - size}


def write_memory(view: View, arguments: requests.WriteMemory) -> Json:
    view.select_owner(arguments.memory_reference)
    view.session.write_memory(arguments.memory_reference + arguments.offset, arguments.data)
    return {"bytesWritten": len(arguments.data)}


def disassemble(view: View, arguments: requests.Disassemble) -> Json:
    """Exactly as many instructions as were asked for, with blanks beyond either end of the code."""
    address = arguments.memory_reference + arguments.offset
    code = view.session.disassemble(0, _END_OF_CODE)
    first = bisect_right(code, address, key=lambda each: each.address + len(each.data)) + arguments.instruction_offset
    shown = [
        _instruction(view, code[index]) if 0 <= index < len(code) else _NO_INSTRUCTION
        for index in range(first, first + arguments.instruction_count)
    ]
    return {"instructions": shown}


def _instruction(view: View, instruction: MachineInstruction) -> Json:
    where = view.source(instruction.file, instruction.path, instruction.line)
    return without_nulls(
        address=f"{instruction.address:#x}",
        instruction=instruction.text,
        symbol=instruction.function if instruction.offset == 0 else None,
        location=where.get("source"),
        line=where.get("line"),
    )


def _is_readable(session: Session, address: int, size: int) -> bool:
    try:
        session.read_memory(address, size)
    except DebugError:
        return False
    return True

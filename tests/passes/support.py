"""Short ways to write a few lines of NIR, and to say what they have become."""

from textwrap import dedent

import irval

HEADER = "shader: MESA_SHADER_COMPUTE\nworkgroup_size: 8, 1, 1\nshared_size: 64\n"
PRELUDE = "32 %0 = @load_local_invocation_index\n"


def shader(text):
    """Text with no `impl` is the body of `main`, in which %0 is the invocation's index.

    `out %5` stores a value where it is seen, in the invocation's own place.
    """
    text = dedent(text).strip()
    if "impl " not in text:
        lines = text.splitlines()
        declarations = [line + "\n" for line in lines if line.startswith("decl_var")]
        body = "\n".join(line for line in lines if not line.startswith("decl_var"))
        text = (
            f"decl_function main () (entrypoint)\nimpl main {{\n{''.join(declarations)}block b0:\n{PRELUDE}{body}\n}}"
        )
    lines = []
    for line in text.splitlines():
        words = line.split()
        if words[:1] == ["out"]:
            line = f"@store_ssbo ({words[1]}, %900, %902) (wrmask={(words[2:] or ['x'])[0]}, align_mul=4)"
        lines.append(line)
        if "@load_local_invocation_index" in line and "out " in text:
            lines += ["32 %900 = load_const (0x00000000)", "32 %901 = load_const (0x00000005)"]
            lines += [f"32 %902 = ishl {words[1]}, %901"]
    return irval.parse(HEADER + "\n".join(lines) + "\n")


def name(node):
    return getattr(node, "op", None) or getattr(node, "kind", None) or type(node).__name__.lower()


def ops(subject):
    """Every opcode, jump, `if`, `loop`, `phi` and so on in the entry point, in order, without what `shader` adds."""
    found = []
    for node in subject.entrypoint.nodes():
        if isinstance(node, irval.ir.Block):
            found += [name(i) for i in node if not (i.dest and i.dest.index in (0, 900, 901, 902))]
        else:
            found.append(name(node))
    return found

"""The forms in which people paste a dump. Each takes its text and a source of chance."""

import difflib
import functools
import html
import re
import textwrap


def _lines(function):
    """Make a form of a function from lines to lines."""

    @functools.wraps(function)
    def form(text, rng):
        return "\n".join(function(text.splitlines(), rng)) + "\n"

    return form


def wrap(lines, width, **options):
    for line in lines:
        yield from textwrap.wrap(line, width, break_long_words=False, break_on_hyphens=False, **options) or [""]


@_lines
def wrapped(lines, rng):
    return wrap(lines, rng.randint(40, 110))


@_lines
def wrapped_with_tabs(lines, rng):
    return wrap(lines, rng.randint(40, 110), expand_tabs=False, replace_whitespace=False)


@_lines
def wrapped_then_quoted(lines, rng):
    return (f"> > {line}" for line in wrap(lines, rng.randint(40, 110)))


@_lines
def quoted_then_wrapped(lines, rng):
    """The lines that run on have no quote mark."""
    return wrap((f"> {line}" for line in lines), rng.randint(40, 110))


@_lines
def cut_by_a_terminal(lines, rng):
    width = rng.choice([80, 100, 120, 132])
    for line in map(str.expandtabs, lines):
        yield from (line[start : start + width] for start in range(0, len(line) or 1, width))


def escaped(text, rng):
    text = html.escape(text)
    return rng.choice([f"<pre>{text.rstrip()}</pre>", text.replace(" ", "&nbsp;"), html.escape(text)])


@_lines
def in_ci(lines, rng):
    noise = ["[3/9] pass: 3\r", "\r 40%|##  |\r\x1b[K", "\x1b[0Ksection_end:1700000000:step_script\r\x1b[0K"]
    return (rng.choice(noise) + line if line and rng.random() < 0.2 else line for line in lines)


def _diff(lines, rng, context):
    old = []
    for line in lines:
        if rng.random() > 0.03:
            old.append(line)
        if rng.random() < 0.03:
            old.append(rng.choice(["    64x3 %1 = fadd %1", "    }", "    if %0 {", "decl_var uniform int gone"]))
    return difflib.unified_diff(["old", *old], lines, "a/k.nir", "b/k.nir", n=context, lineterm="")


@_lines
def whole_diff(lines, rng):
    quote = rng.choice(["", "> "])
    return (quote + line for line in _diff(lines, rng, len(lines)))


@_lines
def among_prose(lines, rng):
    prose = ["my_pass: keep the width", "", "It is in this shader: MESA_SHADER_VERTEX", "decl_var lines are all there."]
    start = rng.choice([0, next(at for at, line in enumerate(lines) if line.startswith("decl_"))])
    return [*prose, "workgroup_size: only 64 is wrong", "", *lines[start:], "", "decl_function is printed twice"]


@_lines
def hunks(lines, rng):
    return _diff(lines, rng, rng.randint(0, 6))


@_lines
def excerpt(lines, rng):
    start, prefix = rng.randrange(len(lines)), rng.choice(["", "", "> ", "MESA: info: "])
    return (prefix + line for line in lines[start : start + rng.randint(1, 60)])


@_lines
def shortened(lines, rng):
    """Some lines are left out, and the ends or the middles of others."""
    start = rng.randrange(1, len(lines))
    lines = [*lines[:start], "...", *lines[start + rng.randint(0, 20) :]]
    for line in lines:
        spaces = [found.end() for found in re.finditer(r"\S ", line)]
        if rng.random() < 0.05 and line[:1].isspace() and spaces:
            line = line[: rng.choice(spaces)] + "..." + (" {" if line.endswith("{") else "")
        yield line


def shortened_excerpt(text, rng):
    return excerpt(shortened(text, rng), rng)


def wrapped_excerpt(text, rng):
    return wrapped(excerpt(text, rng), rng)


WHOLE = [
    wrapped,
    wrapped_with_tabs,
    wrapped_then_quoted,
    quoted_then_wrapped,
    cut_by_a_terminal,
    escaped,
    in_ci,
    whole_diff,
]
"""These lose nothing."""
PARTIAL = [among_prose, hunks, excerpt, shortened, shortened_excerpt, wrapped_excerpt]

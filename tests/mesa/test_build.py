"""These need no Mesa: a few files stand for a build folder."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from irval.mesa.build import NIR_LIBRARY, Build, Unit
from irval.mesa.definitions import find_definitions
from irval.mesa.errors import BuildError


def configure(folder, version="25.0.7", project="mesa", ninja="ninja", built=True):
    (folder / "meson-info").mkdir(parents=True)
    (folder / "build.ninja").write_text(f" COMMAND = {ninja} -t clean\n")
    files = {
        "meson-info/intro-projectinfo": {"descriptive_name": project, "version": version},
        "compile_commands": [{"file": "nir.c", "output": f"{NIR_LIBRARY}.p/nir.c.o", "command": "cc -c nir.c"}],
    }
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    if built:
        (folder / NIR_LIBRARY).parent.mkdir(parents=True)
        (folder / NIR_LIBRARY).touch()
    return folder


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"built": False}, f"not built; run `ninja -C '.*my build' {NIR_LIBRARY}`"),
        ({"version": "21.2.6"}, "21.2.6 is unknown: irval knows Mesa 22.3"),
        ({"version": "99.0.0-devel"}, "99.0.0-devel is unknown"),
        ({"project": "glib"}, "builds glib, not Mesa"),
    ],
)
def test_an_unusable_build_gets_advice(tmp_path, settings, advice):
    with pytest.raises(BuildError, match=advice):
        Build(configure(tmp_path / "my build", **settings))


def test_a_folder_that_is_no_build_gets_advice(tmp_path):
    with pytest.raises(BuildError, match="no such folder"):
        Build(tmp_path / "missing")
    with pytest.raises(BuildError, match=r"not configured.*meson setup"):
        Build(tmp_path)
    configure(tmp_path / "debug")
    with pytest.raises(BuildError, match=r"did you mean .*debug"):
        Build(tmp_path)


def test_a_missing_compiler_is_named(tmp_path):
    with pytest.raises(BuildError, match=r"cannot run `no-such-cc`.*install it"):
        Build(configure(tmp_path)).run(["no-such-cc"], "")


@pytest.mark.parametrize(("plan", "runs"), [("ninja: no work to do.", False), ("[1/2] Compiling nir_opt_if.c", True)])
def test_ninja_runs_only_if_a_library_is_stale(tmp_path, plan, runs):
    script = f"import sys; print({plan!r}) if '-n' in sys.argv else open('ran', 'w')"
    build = Build(configure(tmp_path, ninja=shlex.join([sys.executable, "-c", script]).replace(" ", "$ ")))
    build.refresh()
    assert (tmp_path / "ran").exists() == runs


def test_the_version_is_read_again_when_meson_configures_again(tmp_path):
    project = json.dumps({"descriptive_name": "mesa", "version": "26.1.0"})
    write = f"open('meson-info/intro-projectinfo.json', 'w').write({project!r})"
    script = f"import sys; print('[0/1] Regenerating build files') if '-n' in sys.argv else {write}"
    build = Build(configure(tmp_path, ninja=shlex.join([sys.executable, "-c", script])))
    build.refresh()
    assert build.version == (26, 1, 0)


@pytest.mark.parametrize(
    ("python", "wanted"),
    [
        ("/usr/bin/python3", "/opt/tools:/usr/bin"),
        ("'/my$ env/bin/python3.11'", "/my env/bin:/opt/tools:/usr/bin"),
        ("/irval/bin/python3", "/irval/bin:/opt/tools:/usr/bin"),
    ],
)
def test_meson_finds_the_python_of_the_build_and_not_that_of_irval(tmp_path, monkeypatch, python, wanted):
    script = "import os; open('path', 'w').write(os.environ['PATH'])"
    configure(tmp_path, ninja=shlex.join([sys.executable, "-c", script]))
    with (tmp_path / "build.ninja").open("a") as rules:
        rules.write(f" COMMAND = {python} ../nir_opcodes_h.py\n")
    monkeypatch.setattr(sys, "executable", "/irval/bin/python3")
    monkeypatch.setattr(sys, "prefix", "/irval")
    monkeypatch.setenv("PATH", "/irval/bin:/opt/tools:/usr/bin")
    Build(tmp_path).refresh()
    assert (tmp_path / "path").read_text() == wanted


def test_a_failed_rebuild_shows_why_and_stops_the_run(tmp_path, capfd):
    script = "import sys; print('nir_opt_if.c:3: error'); sys.exit('-n' not in sys.argv)"
    build = Build(configure(tmp_path, ninja=shlex.join([sys.executable, "-c", script])))
    with pytest.raises(BuildError, match=r"older than its sources, and Ninja failed"):
        build.refresh()
    assert capfd.readouterr().err.endswith("nir_opt_if.c:3: error\n")


def test_the_compiler_keeps_its_wrapper_and_the_flags_that_matter():
    command = "ccache clang '-I../my tree' -Werror -Wp,-DA -g3 -fsanitize=address -MD -MQ a.o -MF a.d -o a.o -c 'a b.c'"
    kept = ["ccache", "clang", "-I../my tree", "-Wp,-DA", "-fsanitize=address"]
    assert Unit(Path("a b.c"), NIR_LIBRARY, command).compiler == kept


def test_passes_are_found_by_their_definitions(tmp_path):
    (source := tmp_path / "pass.c").write_text(
        '#include "mine.h"\n#ifdef _WIN32\n#include <io.h>\n#endif\n'
        "static bool\nhidden(nir_shader *s)\n{}\nbool declared(nir_shader *s);\n"
        "bool\nlower(nir_shader *s, /* how many; */ unsigned n,\n int (*size)(int, bool))\n"
        "{ assert(o->needed && n);\n if (o->filter) o->filter(s); o->needed(s); }\n"
        "void gather(struct nir_shader *nir) {}\n"
    )
    found = find_definitions([Unit(source, NIR_LIBRARY, "")])
    assert [str(each) for each in found.values()] == [
        "bool lower(nir_shader *shader, unsigned n, int (*size)(int, bool))",
        "void gather(nir_shader *shader)",
    ]
    assert found["lower"].includes() == ['#include "mine.h"']
    assert [found["lower"].checks_for_null(name) for name in ("filter", "needed")] == [True, False]


def test_the_types_of_a_pass_may_be_in_its_own_file(tmp_path):
    needed = [
        "enum how { fast, slow };",
        "typedef bool (*wanted)(const nir_instr *, void *);",
        "typedef struct {\n   union { int a; float b; };\n   enum how how;\n   wanted filter;\n} settings;",
    ]
    others = "struct state { settings *given; };\nstruct state *make(void)\n{ return 0; }\n"
    (source := tmp_path / "pass.c").write_text(
        "\n".join([*needed, others, "bool lower(nir_shader *s, settings *o) {}"])
    )
    assert find_definitions([Unit(source, NIR_LIBRARY, "")])["lower"].own_types() == needed

"""Programs built with a release's headers and libbaton work with today's node, and with today's libbaton too.

scripts/check-releases.sh runs this, with the release's built tree in BATON_RELEASE.
"""

import os
import re
from pathlib import Path

import pytest

from harness import BUILD, Node, run

RELEASE = Path(os.environ["BATON_RELEASE"])
LIBRARIES = {"its_library": RELEASE / "build", "todays_library": BUILD}

# Each program's language, its source, and what it prints, if that is fixed. A program in a guide is followed by that.
EXAMPLE = re.compile(r"```(c|cpp)\n(/\* (\w+)\.\w+:.*?)```\n\n```text\n(.*?)```", re.DOTALL)
GUIDE = "".join(page.read_text() for page in sorted((RELEASE / "docs").glob("libbaton*.md")))
CLIENTS = [*(RELEASE / "tests/system/programs").glob("*_client.c"), *Path(__file__).parent.glob("*.c")]
PROGRAMS = {
    **{match[3]: (match[1], match[2], match[4]) for match in EXAMPLE.finditer(GUIDE)},
    **{path.stem: ("c", path.read_text(), None) for path in sorted(CLIENTS)},
}


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    for name, (language, source, _) in PROGRAMS.items():
        (folder / f"{name}.{language}").write_text(source)
        flags = ["-pthread", f"-I{RELEASE}/include", f"-L{RELEASE}/build", "-lbaton", "-lcmocka"]
        run("cc" if language == "c" else "c++", f"{name}.{language}", *flags, "-o", name, cwd=folder)
    return folder


def api_names(*arguments):
    return set(re.findall(r"\bbaton_\w+$", run("nm", "--dynamic", *arguments).stdout, re.MULTILINE))


def test_the_programs_call_every_function_of_the_release(programs):
    called = api_names("--undefined-only", *(programs / name for name in PROGRAMS))
    assert api_names("--defined-only", RELEASE / "build/libbaton.so") == called


@pytest.mark.parametrize("layout", ["single", "wide"])
@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("name", PROGRAMS)
def test_the_program_works(programs, name, library, layout, tmp_path):
    env = {**os.environ, "LD_LIBRARY_PATH": str(LIBRARIES[library]), "LD_BIND_NOW": "1"}
    assert f"=> {LIBRARIES[library]}/libbaton.so" in run("ldd", programs / name, env=env).stdout
    node = Node(tmp_path, layout, Durability="commit", RedoLogSize="16M").start()
    try:
        output = run(programs / name, node.port, env=env).stdout
    finally:
        node.stop()
    assert PROGRAMS[name][2] in (None, output)

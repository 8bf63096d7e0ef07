"""What make install, make dist and make deb give to a user, away from the checkout."""

import json
import os
import re
import shlex
import shutil
import tarfile
import tempfile
from pathlib import Path

import pytest

from harness import BUILD, ROOT, baton, run

pytestmark = pytest.mark.skipif(BUILD != ROOT / "build", reason="only the release build is installed")

NOBODY = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}


def make(*arguments):
    run("make", "-s", "-C", ROOT, "MODE=release", "LDCONFIG=true", *arguments, timeout=600)


def files_under(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir())


def version():
    return baton("--version").stdout.split()[-1]


def subcommands():
    return re.findall(r"X\((\w+), \"", (ROOT / "tools/subcommands.h").read_text())


def long_flags(help_text):
    return set(re.findall(r"^ +(?:-\w, )?(--[a-z][\w-]*)", help_text, re.MULTILINE))


def completions(prefix, *words):
    script = """source "$0/share/bash-completion/completions/$1"; PATH=$0/bin:$PATH
                COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _baton; printf '%s\\n' "${COMPREPLY[@]}" """
    return sorted(run("bash", "-c", script, prefix, *words).stdout.split())


@pytest.fixture(scope="module")
def prefix():
    # Unlike pytest's own folders, this one can be entered by another user.
    with tempfile.TemporaryDirectory(prefix="baton install ") as folder:
        os.chmod(folder, 0o755)
        make("install", f"PREFIX={folder}")
        yield Path(folder)


def test_an_ordinary_user_can_compare_layouts(prefix):
    arguments = ["compare", "single", "--repeat", "1", "--seconds", "0.1", "-o", "5", "--json"]
    result = run(prefix / "bin/baton", *arguments, cwd="/", env={"PATH": "/usr/bin"}, **NOBODY)
    assert json.loads(result.stdout)["recommended"] == "single"


@pytest.mark.parametrize("compiler", ["cc -std=c11", "c++ -x c++ -std=c++11", "cc -static"])
def test_a_program_builds_with_pkg_config_and_runs(prefix, node, tmp_path, compiler):
    env = {**os.environ, "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig", "LD_LIBRARY_PATH": f"{prefix}/lib"}
    static = ["--static"] if "-static" in compiler else []
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", *static, "baton", env=env).stdout)
    run(*compiler.split(), ROOT / "tests/system/programs/installed_client.c", *flags, "-o", tmp_path / "client")
    assert run(tmp_path / "client", node.port, env=env).stdout == "hello\n"


@pytest.mark.parametrize("compiler", ["cc -x c -std=c11", "c++ -x c++ -std=c++11"])
def test_each_header_compiles_alone_without_a_warning(prefix, compiler):
    headers = sorted((prefix / "include/baton").iterdir())
    assert headers
    for header in headers:
        flags = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", "-fsyntax-only", f"-I{prefix}/include"]
        run(*compiler.split(), *flags, "-", input=f"#include <baton/{header.name}>\nint unit;\n")


def test_the_libraries_export_the_api_and_claim_no_other_names(prefix):
    headers = "".join(header.read_text() for header in (prefix / "include/baton").iterdir())
    declared = set(re.findall(r"^BATON_API[^;(]*\b(\w+)\(", headers, re.MULTILINE))
    symbols = ["nm", "--defined-only", "--extern-only", "--format=just-symbols"]
    assert set(run(*symbols, "--dynamic", prefix / "lib/libbaton.so").stdout.split()) == declared
    assert {name[:6] for name in run(*symbols, prefix / "lib/libbaton.a").stdout.split()} == {"baton_"}

    dynamic_section = run("readelf", "--dynamic", prefix / "lib/libbaton.so").stdout
    assert re.findall(r"\[(lib.*)\]", dynamic_section) == [
        "libssl.so.3",
        "libcrypto.so.3",
        "libc.so.6",
        "libbaton.so.1",
    ]


@pytest.mark.parametrize("program", ["batond", "baton"])
def test_the_man_page_renders_cleanly_and_has_every_flag(prefix, program):
    page = run("man", "--warnings", "-l", prefix / f"share/man/man1/{program}.1", env={**os.environ, "MANWIDTH": "80"})
    assert page.stderr == ""
    for words in [[], *([name] for name in subcommands() if program == "baton")]:
        assert long_flags(run(prefix / "bin" / program, *words, "--help").stdout) <= long_flags(page.stdout)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("baton che", ["checkpoint"]),
        ("baton stats --js", ["--json"]),
        ("baton table cr", ["create", "create-index"]),
        ("baton reshape t", ["three-stage", "two-stage"]),
        ("batond --thread-config wi", ["wide"]),
        ("batond --set DataM", ["DataMemory="]),
        ("batond --ver", ["--verify", "--version"]),
    ],
)
def test_bash_completes(prefix, line, expected):
    assert completions(prefix, *line.split()) == expected


def test_bash_completes_every_subcommand_and_its_flags(prefix):
    assert completions(prefix, "baton", "") == sorted(subcommands())
    for name in subcommands():
        assert set(completions(prefix, "baton", name, "--")) == long_flags(baton(name, "--help").stdout)


def test_the_service_runs_its_configuration(prefix, start_node):
    unit = (prefix / "lib/systemd/system/baton.service").read_text()
    program, *arguments = shlex.split(re.search(r"^ExecStart=(.*)", unit, re.MULTILINE)[1])
    node = start_node(None, program=program, arguments=arguments, Durability=None, RedoLogSize="16M")
    assert node.stats()["durability"]["mode"] == "commit"


def test_uninstall_removes_all_but_an_edited_configuration(tmp_path):
    folders = [f"DESTDIR={tmp_path}", "PREFIX=/opt/x"]
    make("install", *folders)
    make("uninstall", *folders)
    assert files_under(tmp_path) == []

    make("install", *folders)
    (tmp_path / "opt/x/etc/baton/baton.conf").write_text("Port = 1;\n")
    make("install", "uninstall", *folders)
    assert files_under(tmp_path) == ["opt/x/etc/baton/baton.conf"]
    assert (tmp_path / "opt/x/etc/baton/baton.conf").read_text() == "Port = 1;\n"


@pytest.mark.skipif(not (shutil.which("git") and (ROOT / ".git").exists()), reason="not a git checkout")
def test_the_tarball_has_every_tracked_file():
    make("dist")
    with tarfile.open(ROOT / f"build/baton-{version()}.tar.gz") as tarball:
        packed = {name.removeprefix(f"baton-{version()}/") for name in tarball.getnames()}
    tracked = {name for name in run("git", "-C", ROOT, "ls-files", "-z").stdout.split("\0") if name}
    assert tracked <= packed
    assert "build" not in packed


def test_the_package_has_working_programs_and_names_their_libraries(tmp_path):
    make("deb")
    package = ROOT / f"build/baton_{version()}_{run('dpkg', '--print-architecture').stdout.strip()}.deb"
    assert "libjemalloc2" in run("dpkg-deb", "--field", package, "Depends").stdout
    run("dpkg-deb", "--extract", package, tmp_path)
    run(tmp_path / "usr/bin/batond", "--config", tmp_path / "etc/baton/baton.conf", "--check")
    assert '"/usr/bin/batond" --config "/etc/baton/' in (tmp_path / "lib/systemd/system/baton.service").read_text()

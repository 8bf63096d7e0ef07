"""libbaton as a user gets it: the guide's examples, built against the library and run against a node."""

import re
import sys

import pytest

from harness import BUILD, ROOT, run

# A program in the guide is followed by what it prints.
EXAMPLE = re.compile(r"```(c|cpp)\n(/\* (\w+)\.\w+:.*?)```\n\n```text\n(.*?)```", re.DOTALL)
GUIDE = "".join(page.read_text() for page in sorted((ROOT / "docs/reference").glob("libbaton*.md")))
EXAMPLES = {match[3]: (match[1], match[2], match[4]) for match in EXAMPLE.finditer(GUIDE)}
PROTOCOL = (ROOT / "docs/reference/wire-protocol.md").read_text()
HEADERS = list((ROOT / "include/baton").glob("*.h"))

COMPILERS = {"c": ["cc", "-std=c11"], "cpp": ["c++", "-std=c++11"]}
SANITIZER_FLAGS = {"asan": ["-fsanitize=address,undefined"], "tsan": ["-fsanitize=thread"]}.get(BUILD.name, [])


def test_every_program_in_the_guide_is_found():
    assert len(EXAMPLES) == GUIDE.count("int main(") > 0


@pytest.mark.parametrize("name", EXAMPLES)
def test_example_prints_what_the_guide_says(name, start_node, tmp_path):
    language, source, output = EXAMPLES[name]
    (tmp_path / f"{name}.{language}").write_text(source)
    flags = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-pthread", f"-I{ROOT}/include", *SANITIZER_FLAGS]
    library = [f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lbaton"]
    run(*COMPILERS[language], *flags, f"{name}.{language}", *library, "-o", name, cwd=tmp_path)
    assert run(tmp_path / name, start_node("wide").port).stdout == output


def test_a_program_that_connects_without_options_links_statically_without_openssl(node, tmp_path):
    _, source, output = EXAMPLES["hello"]
    (tmp_path / "hello.c").write_text(source)
    run("cc", *SANITIZER_FLAGS, f"-I{ROOT}/include", "hello.c", BUILD / "libbaton.a", "-pthread", cwd=tmp_path)
    assert run(tmp_path / "a.out", node.port).stdout == output


def test_client_in_the_protocols_manual_prints_what_it_says(node):
    source, output = re.search(r"```python\n(.*?)```\n\n```text\n(.*?)```", PROTOCOL, re.DOTALL).groups()
    assert run(sys.executable, "-c", source, node.port).stdout == output


def test_headers_define_no_macro_outside_their_prefix():
    names = [name for header in HEADERS for name in re.findall(r"#define (\w+)", header.read_text())]
    assert [name for name in names if not name.startswith("BATON_")] == []


def test_library_needs_only_libc_and_openssl_and_cannot_end_or_write_to_the_program():
    dynamic = run("readelf", "--dynamic", BUILD / "libbaton.so").stdout
    needed = [name for name in re.findall(r"NEEDED.*\[(.*)\]", dynamic) if "san.so" not in name]
    assert needed == ["libssl.so.3", "libcrypto.so.3", "libc.so.6"]
    imported = set(re.findall(r"U (\w+)", run("nm", "-D", BUILD / "libbaton.so").stdout))
    assert not imported & {"abort", "exit", "__assert_fail", "stderr", "stdout", "printf", "pthread_create"}

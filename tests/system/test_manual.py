"""The manual as a whole: its links, its length and its guides. Each reference page is tested beside its subject."""

import re

import pytest

from harness import ROOT, SANITIZED, run
from manual import BLOCK, DOCS, follow

pytestmark = pytest.mark.skipif(SANITIZED, reason="other tests run the same code under the sanitizers")

README = ROOT / "README.md"
INDEX = DOCS / "README.md"
GUIDES = [README, *sorted(DOCS.glob("guides/*.md"))]
PAGES = [README, *sorted(DOCS.rglob("*.md")), *ROOT.glob("examples/*/*.md"), ROOT / "bindings/python/README.md"]
STATUSES = re.findall(r'X\((\w+), (\d+), (\w+), "(.*)"\)', (ROOT / "include/baton/status.h").read_text())
GUIDE_WORDS_MAX = 15_000


def name_of(page):
    return str(page.relative_to(ROOT))


def prose(page):
    return BLOCK.sub("", page.read_text())


def links(page):
    """To files of the project, each with its anchor."""
    targets = re.findall(r"\]\(([^)]+)\)", re.sub(r"`[^`]*`", "", prose(page)))
    parts = [target.partition("#") for target in targets if "://" not in target]
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in parts]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_to_a_heading_in_it():
    broken = [
        f"{name_of(page)}: {target}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_every_page_that_the_code_names_exists():
    folders = ["bindings/python/src/baton", "conf", "include", "mk", "packaging", "scripts", "src", "tests", "tools"]
    named = run("grep", "--recursive", "--only-matching", "-IhE", r"docs/[a-z/-]+\.md", *folders, cwd=ROOT).stdout
    assert [path for path in set(named.split()) if not (ROOT / path).exists()] == []


def test_the_index_lists_every_page():
    assert {target for target, _ in links(INDEX)} >= set(DOCS.glob("*/*.md"))
    assert list(DOCS.glob("*.md")) == [INDEX]


def test_the_guides_stay_short():
    assert sum(len(page.read_text().split()) for page in GUIDES) < GUIDE_WORDS_MAX


def test_the_page_of_errors_has_exactly_the_statuses_of_the_header():
    rows = re.findall(r"^\| (\d+) \| `(\w+)` \| (\w+) \| (.*) \|$", (DOCS / "reference/errors.md").read_text(), re.M)
    assert rows == [(code, name, kind.lower(), text) for name, code, kind, text in STATUSES] != []


def test_a_statuss_number_comes_with_its_name():
    names = {code: name for name, code, _, _ in STATUSES if code != "0"}
    number = re.compile(rf"(?:`(\w+)`\s\()?(?<![\w.,])({'|'.join(names)})\b(?![.,]\d)")
    # The first lists them, and the second is full of other numbers.
    pages = [page for page in PAGES if page.name not in ("errors.md", "performance.md")]
    found = [(name_of(page), name, code) for page in pages for name, code in number.findall(prose(page))]
    assert found
    assert [(page, code) for page, name, code in found if name != names[code]] == []


@pytest.mark.parametrize("page", GUIDES, ids=name_of)
def test_a_guide_leaves_out_of_the_test_only_what_needs_root_or_runs_the_tests(page):
    for language, _, text in BLOCK.findall(page.read_text()):
        assert language
        if language == "sh":
            assert "sudo " in text or "scripts/test.sh" in text
            run("bash", "-n", input=text)


# test_python.py follows programs.md, since it has installed the package.
@pytest.mark.parametrize(
    "page", [page for page in GUIDES if "```console" in page.read_text() and page.name != "programs.md"], ids=name_of
)
def test_a_guide_can_be_followed(page, in_own_network, tmp_path):
    follow(page, tmp_path, in_own_network)


@pytest.mark.parametrize("session", ["$ echo one\ntwo", "$ echo one two\none", "$ false", "$ false | true"])
def test_following_a_page_notices_a_command_that_does_otherwise(session, in_own_network, tmp_path):
    (tmp_path / "page.md").write_text(f"```console\n{session}\n```\n")
    with pytest.raises(AssertionError, match="ended with status"):
        follow(tmp_path / "page.md", tmp_path, in_own_network)

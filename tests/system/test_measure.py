"""The measuring scripts, at a size that says nothing about speed."""

import os
import re
import shutil
import sys

import pytest

from harness import BUILD, ROOT, SANITIZED, run

pytestmark = pytest.mark.skipif(SANITIZED, reason="they measure release builds")


def measure(script, *sections, status=0, **env):
    trial = ["--scale", 0.002, "--seconds", 0.02, "--repeat", 1]
    command = [sys.executable, "-B", ROOT / "scripts/measure" / script, *trial, *sections]
    return run(*command, env={**os.environ, **env}, status=status)


def beside_redis(*sections):
    return measure("peers.py", *sections, REDIS_SERVER=shutil.which("redis-server"), VALKEY_SERVER="").stdout


def targets_in(markdown):
    return re.findall(r"\| +([≤≥] \S+)(?: \*\*missed\*\*)? \|$", markdown, re.MULTILINE)


def test_baton_and_a_peer_are_set_beside_each_target():
    markdown = beside_redis("batches")
    assert re.search(r"\| +baton \| +Redis \| +Ratio \|", markdown)
    assert targets_in(markdown) == ["≥ 2x", "≥ 2x", "≤ 0.333x"]


def test_synced_writes_and_a_paced_checkpoint_are_set_beside_their_targets():
    markdown = beside_redis("synced", "pacing")
    assert targets_in(markdown) == ["≥ 5x", "≥ 2x", *["≤ 1x"] * 3]


def test_collections_scripts_messages_and_queues_are_set_beside_their_targets():
    sections = ["collections", "elements", "apps"]
    markdown = beside_redis(*sections)
    speeds, memories = ["≥ 1.2x"] * 12 + ["≥ 2x"], ["≤ 1.3x"] * 10 + ["≤ 1x"]
    assert targets_in(markdown) == [*speeds, *memories, "≥ 1.2x", "≥ 1.2x", "≥ 1.3x", "≥ 1.5x", "≥ 1.5x", "≥ 1.3x"]


def test_get_over_tls_is_set_beside_its_target():
    markdown = beside_redis("tls")
    assert targets_in(markdown) == ["≥ 2x"]
    assert "TLS_AES_128_GCM_SHA256" in markdown


def test_a_cache_and_a_copy_are_set_beside_their_targets():
    sections = ["hit-ratio", "full-cache", "copy"]
    markdown = beside_redis(*sections)
    assert targets_in(markdown)[:12] == ["≥ 1x"] * 4 + ["≥ 0.7x"] * 8
    assert "### Copying" in markdown


def test_a_node_group_is_set_beside_its_targets():
    sections = ["failover", "steadiness"]
    markdown = beside_redis(*sections)
    assert targets_in(markdown) == ["≤ 0", "≤ 0"] and markdown.count("≤ 100 ms") == 2


def test_a_rebalance_is_set_beside_its_targets():
    markdown = measure("targets.py", "rebalance").stdout
    assert targets_in(markdown) == ["≤ 0"] * 4 and markdown.count("≤ 100 ms") == markdown.count("≤ 4x") == 4


def test_the_load_of_commands_fails_on_an_error_or_a_null(node):
    for command, answer in ((["LPOP", "absent"], "$-1"), (["NOSUCH"], "-ERR unknown command")):
        assert answer in run(BUILD / "command_load", node.port, 10, 2, 4, *command, status=3).stderr
    run(BUILD / "command_load", node.port, 30, 2, 4, "LPUSH", "key@3", "element@1000")
    with node.redis() as client:
        lists = [client.lrange(f"key{key:010}", 0, -1) for key in range(3)]
    assert ([len(each) for each in lists], len({element for each in lists for element in each})) == ([10] * 3, 30)


def test_only_the_sections_that_are_named_run():
    markdown = measure("targets.py", "tables", "rondb", "rondb-transactions").stdout
    assert re.findall(r"^### (\S+)", markdown, re.MULTILINE) == ["Tables", "RonDB's", "The"]
    assert targets_in(markdown) == ["≥ 0.85x", "≤ 1x"]


def test_commands_on_several_keys_and_reads_beside_writes_are_set_beside_their_targets():
    assert targets_in(measure("targets.py", "many-keys", "quiet-key").stdout) == ["≥ 0.5x"] * 4 + ["≤ 1.3x"]


def test_instructions_are_counted_beside_an_earlier_build():
    markdown = measure("targets.py", "get-and-set", BASELINE_BATOND=str(BUILD / "batond")).stdout
    counts = re.findall(r"^\| ([GS]ET) +\| +[1-9][\d,]{2,} \| +[1-9][\d,]{2,} \|$", markdown, re.MULTILINE)
    assert counts == ["GET", "SET"]


def test_a_section_that_cannot_be_measured_fails_and_the_next_still_runs():
    result = measure("targets.py", "baseline", "tables", status=3, BASELINE_BATOND=shutil.which("false"))
    assert "baseline could not be measured" in result.stderr
    assert "### Tables" in result.stdout


def test_the_work_on_tables_is_set_beside_its_targets():
    markdown = measure("targets.py", "aggregates", "lookups", "table-changes", "tatp", "watch").stdout
    assert [
        target[:5] for target in re.findall(r"\| +(≤ [^|*]+?) *(?:\*\*missed\*\* )?\|$", markdown, re.MULTILINE)
    ] == ["≤ 0.5"] * 2 + ["≤ 2.5"] * 7
    assert re.findall(r"^### (\S+)", markdown, re.MULTILINE)[2:] == ["Changing", "TATP", "Change"]
    assert beside_redis("import").count("≤ 5 s") == 5


def test_new_figures_replace_a_pages_table_and_note_without_their_targets(tmp_path):
    page = tmp_path / "page.md"
    before, after = "# Speed\n\n### Share of a CPU when idle\n\n", "\nIts own words.\n\n### Other\n\n| a |\n\nKept.\n"
    page.write_text(f"{before}| old |\n| --- |\n\nAn old\nnote.\n{after}")
    assert targets_in(measure("targets.py", "idle", "--write", page).stdout)
    written = page.read_text().removeprefix(before).removesuffix(after)
    assert re.fullmatch(r"\| Layout +\| Measured \|\n.*\n(\| \S+ +\| +[\d.]+% \|\n){7}\nOver the .*\n", written)

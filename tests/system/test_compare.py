"""`baton compare` with real nodes. Which layout wins depends on the machine, so no test says."""

import csv
import io
import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import (
    BATON,
    BATOND,
    DEFAULT_SIGNALS,
    LAYOUTS,
    NO_LEAK_CHECK,
    PATIENCE_SECONDS,
    baton,
    batond,
    run,
    wait_until,
)

SMALL = ["-t", 2, "-con", 2, "-p", 20, "-o", 10]
ONCE = [*SMALL, "--repeat", 1]
BRIEF = [*ONCE, "--seconds", 0.02]


def compare(*arguments, **options):
    return baton("compare", *arguments, **options)


def compare_json(*arguments, **options):
    return json.loads(compare(*arguments, "--json", **options).stdout)


def processes_that_mention(path):
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            if str(path).encode() in (entry / "cmdline").read_bytes():
                found.append(int(entry.name))
        except OSError:
            continue
    return found


def test_default_comparison_checks_five_phases_in_every_named_layout():
    report = compare_json(*ONCE)
    runs = {entry["layout"]: entry for entry in report["runs"] if not entry["generated"]}
    assert list(runs) == [*LAYOUTS, "automatic"]
    assert report["recommended"] == report["runs"][report["recommendation"]["run"]]["layout"]
    for entry in runs.values():
        assert [(phase["name"], phase["ops"]) for phase in entry["phases"]] == [
            (name, 400) for name in ("insert", "read", "update", "reread", "delete")
        ]
        assert entry["errors"] == 0
        assert 0 < entry["p50_us"] <= entry["p99_us"]
        assert entry["ops_per_sec"] > 0
        assert entry["oversubscribed"] == (entry["threads"] + entry["client_threads"] > report["machine"]["cpus"])
        assert len(entry["time_by_thread"]) == entry["threads"]
        assert {"recv", "tc", "ldm", "send"} <= {stage["name"] for stage in entry["stages"]}
    assert runs["unbatched"]["avg_batch"] == 1 < runs["single"]["avg_batch"]


def test_names_strings_and_files_are_crossed_with_levels_and_repeated(tmp_path):
    file = tmp_path / "mine.conf"
    file.write_text('ThreadConfig = "two-stage";\nPort = 1;\nDurability = "commit";\n')
    layouts = ["single", "main={count=0},tc,ldm={count=2}", str(file)]
    runs = compare_json(*layouts, "--responsiveness", "0,10", "--repeat", 2, *SMALL)["runs"]
    assert [(entry["layout"], entry["responsiveness"], entry["threads"]) for entry in runs] == [
        (layout, level, threads) for layout, threads in zip(layouts, (1, 4, 2), strict=True) for level in (0, 10)
    ]
    for entry in runs:
        assert entry["ops_per_sec"] == pytest.approx(sum(entry["spread"]["repeats"]) / 2)


def test_lines_to_paste_configure_the_recommended_node(tmp_path):
    text = compare("unbatched", "--responsiveness", 7, *ONCE).stdout
    assert max(map(len, text.splitlines())) <= 100
    assert "\x1b" not in text
    file = tmp_path / "pasted.conf"
    file.write_text(text[text.index("ThreadConfig = ") :])
    plan = json.loads(batond("-c", file, "--check", "--json").stdout)
    assert len(plan["threads"]) == 1
    assert (plan["settings"]["MaxBatchSize"], plan["settings"]["SchedulerResponsiveness"]) == (1, 7)


def test_csv_has_a_whole_row_for_each_layout():
    layouts = ["single", "main={count=0},tc,ldm"]
    rows = list(csv.DictReader(io.StringIO(compare(*layouts, "--csv", *ONCE).stdout)))
    assert [row["layout"] for row in rows] == layouts
    assert all(None not in row and None not in row.values() and float(row["ops_per_sec"]) > 0 for row in rows)
    assert sorted(row["recommended"] for row in rows) == ["false", "true"]


def test_html_is_one_file_with_every_chart(tmp_path):
    file = tmp_path / "report.html"
    report = compare_json("single", "two-stage", "--html", file, *BRIEF)
    assert all(len(entry["curve"]) == 5 for entry in report["runs"])
    html = file.read_text()
    assert html.count("<svg") == 3 + len(report["runs"])
    assert not re.search(r"<script|<link|<img|src=|href=|url\(|@import", html)


def test_search_reports_the_highest_probe_that_met_the_target():
    # A minute is met by any node that keeps up at all; a stalled machine may still fail every probe.
    result = compare("single", "--p99", 60e6, "--json", *BRIEF, status=None)
    [entry] = json.loads(result.stdout)["runs"]
    met = [probe for probe in entry["probes"] if probe["met"]]
    assert entry["probes"]
    assert entry["ops_per_sec_at_target"] == (met[-1]["ops_per_sec"] if met else 0)
    assert result.returncode == (0 if met else 1)


def test_target_that_nothing_meets_is_a_negative_answer():
    report = compare_json("single", "--p99", 0.01, *BRIEF, status=1)
    assert report["recommended"] is None
    assert "No layout" in report["recommendation"]["reason"]
    best = min(probe["p99_us"] for probe in report["runs"][0]["probes"] if probe["ops_per_sec"])
    assert report["recommendation"]["best_p99_us"] == best
    assert "The best p99 seen was" in report["recommendation"]["reason"]


def test_one_repeat_is_inconclusive_and_still_recommends():
    report = compare_json("single", "two-stage", *ONCE)
    assert (report["conclusive"], report["repeats"]) == (False, 1)
    assert report["recommended"] in ("single", "two-stage")
    assert re.search("inconclusive.*leave out --repeat", report["recommendation"]["caveats"][0])


def test_a_close_race_gets_more_repeats_unless_chance_decides_it():
    report = compare_json("single", "single", *SMALL)
    counts = {len(entry["spread"]["repeats"]) for entry in report["runs"]}
    assert counts == {report["repeats"]}
    assert report["repeats"] in (range(3, 13) if report["conclusive"] else range(5, 13))


def test_the_report_is_one_table_and_the_answer_unless_it_is_verbose():
    plain, verbose = (compare("single", "wide", *ONCE, "-con", 1, *flag).stdout for flag in ([], ["--verbose"]))
    assert (plain.count("\n  layout "), verbose.count("\n  layout ")) == (1, 6)
    words = " ".join(plain.split())
    assert re.search("Measured: .* Recommended: .* left threads idle in wide.* --set Durability=commit", words)


def test_a_dry_run_plans_for_a_described_machine():
    runs = {entry["layout"]: entry for entry in compare_json("--dry-run", "--topology", "2x16x2")["runs"]}
    automatic = runs["automatic"]
    assert sorted(automatic["node_cpus"] + automatic["client_cpus"]) == list(range(64))
    assert 32 < automatic["threads"] < len(automatic["node_cpus"]) < 48


def test_other_workloads_and_a_password_reach_the_nodes(tmp_path):
    (tmp_path / "password").write_text("a long enough secret\n")
    load = ["--workload", "mixed", "--protocol", "resp", "--keys", 500, *BRIEF]
    result = compare("single", "--set", "PasswordFile=password", "--json", *load, cwd=tmp_path)
    [entry] = json.loads(result.stdout)["runs"]
    assert [phase["name"] for phase in entry["phases"]] == ["mixed"]
    assert entry["ops_per_sec"] > 0
    assert "secret" not in result.stdout + result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["single", "three-stag"], "three-stage"),
        (["--responsiveness", "5,11"], "0 to 10"),
        (["--set", "DataMemry=1G"], "DataMemory"),
        (["--set", "ThreadConfig=wide"], "LAYOUT"),
        (["--json", "--csv"], "only one"),
        (["--p99", 100, "--rate", 1000], "only one"),
        (["--html", "/nonexistent/report.html"], "can't write"),
        (["-l", 0], "never ends"),
        (["--topology", "2x4x2"], "--dry-run"),
        (["--dry-run", "--topology", "8"], "as in 2x16x2"),
        (["--password-file", "password"], "--host"),
        (["-delete"], "starts empty"),
    ],
)
def test_wrong_call_is_refused_with_its_cause(arguments, cause):
    result = compare(*arguments, status=2)
    assert cause in result.stderr
    assert result.stdout == ""


def test_batond_is_found_beside_the_program_or_on_the_path(tmp_path):
    alone = shutil.copy(BATON, tmp_path)
    call = [alone, "compare", "single", *ONCE]
    assert "batond is neither" in run(*call, env={"PATH": str(tmp_path)}, status=3).stderr
    assert "Recommended: single" in run(*call, env={"PATH": f"/nonexistent:{BATOND.parent}"}).stdout


def test_node_that_cannot_start_is_reported_with_its_log(tmp_path):
    alone = shutil.copy(BATON, tmp_path)
    (tmp_path / "batond").write_text("#!/bin/sh\necho out of luck >&2\nexit 3\n")
    (tmp_path / "batond").chmod(0o755)
    assert "status 3; its log: out of luck" in run(alone, "compare", "single", status=3).stderr


def test_durable_nodes_leave_the_data_directory_as_it_was(tmp_path):
    (tmp_path / "precious").touch()
    compare("single", "--set", "Durability=commit", "--set", f"DataDir={tmp_path}", "--set", "RedoLogSize=8M", *ONCE)
    assert [path.name for path in tmp_path.iterdir()] == ["precious"]


def test_a_comparison_that_was_stopped_and_continued_says_so():
    command = [str(word) for word in [*NO_LEAK_CHECK, BATON, "compare", "single", *ONCE]]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        wait_until(lambda: process.send_signal(signal.SIGCONT) or process.poll() is not None, "its end")
        assert "stopped and continued" in process.stderr.read()


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGKILL"])
def test_signal_leaves_no_process_and_no_file(tmp_path, name):
    number = signal.Signals[name]
    command = [
        *DEFAULT_SIGNALS,
        BATON,
        "compare",
        "single",
        "--set",
        "Durability=commit",
        "--set",
        "RedoLogSize=8M",
        *SMALL,
    ]
    command += ["--set", f"DataDir={tmp_path}", "--seconds", 20, "--rate", 1000]
    with subprocess.Popen([str(word) for word in command], start_new_session=True) as process:
        try:
            wait_until(lambda: any(tmp_path.glob("*/data/*")), "the node's files")
        finally:
            os.killpg(process.pid, number)
        assert process.wait(PATIENCE_SECONDS) == -number
    if number == signal.SIGKILL:
        wait_until(lambda: not processes_that_mention(tmp_path), "the node and the janitor to end")
    assert not processes_that_mention(tmp_path)
    assert not list(tmp_path.iterdir())

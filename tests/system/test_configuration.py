"""batond's command line, its two kinds of file, and --check."""

import json
import os
import re
from pathlib import Path

import pytest

from harness import BATOND, LAYOUTS, ROOT, SANITIZED, batond, run

GIB = 1 << 30
MANUAL = (ROOT / "docs/reference/settings.md").read_text()

NDB_FILE = """\
# A cluster's file, as NDB reads it.
[NDB_MGMD]
HostName=mgm1
DataDir=/var/lib/mgm

[ndbd default]
NoOfReplicas=2
  datamemory : 2G# a comment
ThreadConfig=main={count=0},tc={count=2},ldm={count=2}
SchedulerResponsiveness=3

[ndbd]
NodeId=2
DataDir=/data/a;b

[ndbd]
NodeId=3
DataDir=/data/c
SchedulerResponsiveness=9

[mysqld]
[mysqld]
Port=1
"""


def check(*arguments):
    return json.loads(batond("--check", "--json", *arguments).stdout)


def refusal(*arguments):
    result = batond("--check", *arguments, status=2)
    assert result.stdout == ""
    return result.stderr


@pytest.fixture
def write(tmp_path):
    def write_file(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


def test_check_plans_for_a_described_machine():
    report = check("--topology", "2X8x2", "--thread-config", "automatic")
    assert report["machine"]["numa_nodes"] == [[*range(8), *range(16, 24)], [*range(8, 16), *range(24, 32)]]
    assert report["machine"]["cores"] == [[core, core + 16] for core in range(16)]
    for stage in ("recv", "tc", "ldm", "send"):
        nodes = [thread["numa_node"] for thread in report["threads"] if thread["type"] == stage]
        assert nodes.count(0) == nodes.count(1) > 0
    assert report["settings"]["ThreadConfig"] == "automatic"
    assert report["threads"] == check("--topology", "2x8x2")["threads"]


def test_check_starts_nothing_and_shows_the_defaults(tmp_path):
    report = json.loads(batond("--check", "--json", "--cpus", 3, cwd=tmp_path).stdout)
    expected = {"ThreadConfig": "single", "Port": 7186, "Durability": "commit", "ClientOutputLimit": 256 << 20}
    assert expected.items() <= report["settings"].items()
    assert 0 <= report["machine"]["memory"] / 2 - report["settings"]["DataMemory"] < 1 << 20
    [thread] = report["threads"]
    assert (thread["name"], thread["type"], thread["cpus"]) == ("recv-0", "recv", [0])
    assert thread["blocks"] == ["recv", "tc", "ldm", "send", "main"]
    assert report["notices"] == []
    assert list(tmp_path.iterdir()) == []


def test_the_usable_cpus_are_the_affinity_mask():
    cpu = max(os.sched_getaffinity(0))
    report = json.loads(run("taskset", "-c", cpu, BATOND, "--check", "--json").stdout)
    assert report["machine"]["cpus"] == [cpu]
    assert report["threads"][0]["cpus"] == [cpu]


@pytest.mark.skipif(SANITIZED, reason="the sanitizers need terabytes of address space")
def test_data_memory_follows_a_limit_on_the_address_space():
    report = json.loads(run("prlimit", f"--as={GIB // 2}", BATOND, "--check", "--json").stdout)
    assert report["settings"]["DataMemory"] == GIB // 4


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_conf_file_is_its_layout_and_spells_it_out_truly(name, write):
    path = ROOT / "conf" / f"{name}.conf"
    report = check("-c", path, "--cpus", 8)
    assert report == check("--thread-config", name, "--cpus", 8)
    assert (report["settings"]["MaxBatchSize"] == 1) == (name == "unbatched")

    spelled = check("-c", write("spelled.conf", "\n".join(re.findall(r"^#   (\w+ = .*)", path.read_text(), re.M))))
    assert [thread["blocks"] for thread in spelled["threads"]] == [thread["blocks"] for thread in report["threads"]]
    assert spelled["settings"]["MaxBatchSize"] == report["settings"]["MaxBatchSize"]


def test_flags_win_over_the_file_wherever_they_stand(write):
    path = write("node.conf", 'port = 1; DataMemory = "8G"; Durability = "Epoch"; ThreadConfig = "wide";')
    settings = check("--port", 2, "-c", path, "--set", "DURABILITY=none", "--thread-config", "", "--cpus", 1)[
        "settings"
    ]
    expected = {"Port": 2, "DataMemory": 8 * GIB, "Durability": "none", "ThreadConfig": "single"}
    assert expected.items() <= settings.items()


def test_a_number_beyond_31_bits_is_read_whole(write):
    path = write("node.conf", "TransactionInactiveTimeout = 4000000000; Port = 0x10 # no line end")
    settings = check("-c", path)["settings"]
    assert (settings["TransactionInactiveTimeout"], settings["Port"]) == (4000000000, 16)


def test_a_bare_size_beyond_32_bits_is_never_cut(write):
    result = batond("--check", "--json", "-c", write("a.conf", "DataMemory = 8589934592;"), status=None)
    # libconfig 1.7 reads it whole, and 1.5 doesn't.
    assert 'write DataMemory = "8G";' in result.stderr or json.loads(result.stdout)["settings"]["DataMemory"] == 8 * GIB


@pytest.mark.parametrize(
    ("name", "text", "value", "notice"),
    [
        ("a.conf", "MaxClients = 0100;", 100, "0100 is read as 100"),
        ("a.conf", "MaxClients = 0100L;", 100, "0100 is read as 100"),
        ("a.conf", "MaxClients = 1e2;", 100, None),
        ("a.conf", "MaxClients = 100.0;", 100, None),
        ("a.conf", "LoginTimeout = 1234567.0;", 1234567, None),
        ("a.conf", 'LoginTimeout = "5m";', 5 << 20, "5m is read as 5242880 milliseconds"),
        ("a.conf", 'DataDir = "~/data";', "~/data", "not expanded"),
        ("a.ini", "MaxClients=0100", 100, "0100 is read as 100"),
        ("a.ini", "DataDir=/data ; the fast disk", "/data ; the fast disk", "starts no comment"),
        ("a.ini", "DataDir=\u201c/data\u201d", "\u201c/data\u201d", "curly quotes"),
    ],
)
def test_a_value_with_two_readings_gets_a_notice(name, text, value, notice, write):
    report = check("-c", write(name, f"[ndbd]\n{text}" if name == "a.ini" else text), "--cpus", 2)
    assert report["settings"][re.match(r"\w+", text)[0]] == value
    assert [notice in line for line in report["notices"]] == ([True] if notice else [])


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
@pytest.mark.parametrize(("name", "text"), [("a.conf", "# note\nPort = 9;\n"), ("A.INI", "[ndbd]\n# note\nPort=9")])
def test_a_byte_order_mark_and_other_line_ends_change_nothing(name, text, line_end, write):
    assert check("-c", write(name, "\ufeff" + text.replace("\n", line_end)))["settings"]["Port"] == 9


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.conf", "\nDataMemory = 1073741824;", 'a.conf:2: DataMemory: .* write DataMemory = "1G";'),
        ("a.conf", "MaxClients = 10.000;", 'a.conf:1: MaxClients: "10.000" is not valid'),
        ("a.conf", "Port = 7186.0001;", 'a.conf:1: Port: "7186.0001" is not valid'),
        ("a.conf", "TimeBetweenLocalCheckpoints = 20;", "a.conf:1: .* a setting of NDB's that baton lacks"),
        ("a.ini", "[ndbd]\nPort\u00a0=1", "a.ini:2: .*no-break space"),
        ("a.ini", "[ndbd] Port=1", "a.ini:1: text follows the section's title"),
        ("a.conf", "DataMemory = 4G\n\nPort = 1;", 'a.conf:1: .* write DataMemory = "4G";'),
        ("a.conf", "Port = 1,\nDurability = 'none';", 'a.conf:2: .* write Durability = "none";'),
        ("a.conf", "Port = 4294974482;", "a.conf:1: Port: .* from 0 to 65535"),
        ("a.conf", "Port = 1;\nPort = 2;", "a.conf:2: .*twice"),
        ("a.conf", "Port = 1;\nPORT = 2;", "a.conf:2: PORT is given twice, first on line 1"),
        ("a.conf", "Port\u00a0= 1;", "a.conf:1: .*no-break space"),
        ("a.conf", "Prot = 1;", "a.conf:1: .*did you mean Port"),
        ("a.conf", '\n @include "/"', "a.conf:2: @include is not supported"),
        ("a.conf", "node = { Port = 1; };", "a.conf:1: node: .*top level"),
        ("a.conf", 'DataDir = "a;\nDurability = "none";', "a.conf:1: a closing quote is missing"),
        ("a.conf", "Port = 1;\n/* off\nMaxClients = 1;", "a.conf:2: this comment never ends"),
        ("a.conf", "Port", "a.conf:1: the file ends in the middle of a setting"),
        ("a.conf", "Port =", "a.conf:1: Port: the value is missing"),
        ("a.conf", "Port = ;", "a.conf:1: Port: the value is missing"),
        ("a.conf", "Port =\n# note\nMaxClients = 1;", "a.conf:1: Port: the value is missing"),
        ("a.conf", "[ndbd default]\nPort=1", r"a.conf:1: .*ends in \.ini"),
        ("a.conf", '\n\nThreadConfig = "ldm={cpubind=8}";', "a.conf:3: ThreadConfig: ldm is bound to CPU 8.* 0-1"),
        ("a.conf", "Port = 1;".encode("utf-16"), "save it as UTF-8"),
        pytest.param("a.conf", "#" * (2 << 20), "larger than the limit", id="huge"),
        ("a.ini", "Port=1", "a.ini:1: Port: .*before any section"),
        ("a.ini", "[ndbd defualt]\nPort=1", r"a.ini:1: unknown section \[ndbd defualt\]"),
        ("a.ini", "[ndbd]\nPort=1\nport=2", "a.ini:3: .*twice in one section, first on line 2"),
        ("a.ini", "[ndbd]\nPort 1", "a.ini:2: syntax error"),
        ("a.ini", "[ndbd]\nPort=1 ; no comment", "a.ini:2: Port: .*not valid"),
        ("a.ini", '[ndbd]\nThreadConfig="ldm"', "a.ini:2: ThreadConfig: .*quotes"),
        ("a.ini", "[ndbd]\nThreadConfig=ldm, \\\n tc", "a.ini:2: ThreadConfig: .*on one line"),
    ],
)
def test_a_faulty_file_is_refused_with_its_line_cause_and_fix(name, text, message, write, monkeypatch):
    # libconfig 1.5 never frees a string that it was reading when it met a syntax error.
    monkeypatch.setenv("LSAN_OPTIONS", f"suppressions={write('leaks', 'leak:strbuf_append')}")
    assert re.search(message, refusal("-c", write(name, text), "--cpus", 2))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--prot", "1"], "did you mean --port"),
        (["--durability=none"], "did you mean --set Durability="),
        (["--port"], "--port needs a value"),
        (["--data-dir", "--json"], "--data-dir needs a value"),
        (["--json=1"], "--json takes no value"),
        (["node.conf"], "give a file with -c"),
        (["-c", "/"], "Is a directory"),
        (["--verify"], "exclude each other"),
        (["--cpus", "1025"], "from 1 to 1024"),
        *((["--topology", text], "as in 2x16x2") for text in ["2x16", "2x0x2", "2x16x2x", "2x-4x2", "32x32x2", ""]),
        (["--topology", "1x2x2", "--cpus", "4"], "give one"),
        (["--set", "Port"], "Key=Value"),
        (["--set", "SchedulerResponsiveness=11"], "from 0 to 10"),
        (["--set", "DataMemory=1.5G"], "a whole number, then K, M, G or T"),
        (["--set", "Durability=comit"], "did you mean commit"),
        (["--data-dir", ""], "empty"),
        (["--set", "BindAddress=0.0.0.0"], "set PasswordFile"),
        (["--set", "BindAddress=::"], "set PasswordFile"),
        (["--set", "BindAddress=db1"], "not an IP address"),
        (["--set", "PartitionsPerNode=1", "--thread-config", "wide"], "PartitionsPerNode=2"),
    ],
)
def test_a_wrong_call_is_refused_with_its_fix(arguments, message):
    assert message in refusal(*arguments)


def test_ndbs_file_gives_the_chosen_nodes_settings_and_one_notice_for_the_rest(write):
    path = write("config.ini", NDB_FILE)
    first, second = check("-c", path, "--cpus", 8), check("-c", path, "--cpus", 8, "--node-id", 3)
    common = {"DataMemory": 2 * GIB, "Port": 7186}
    assert {**common, "DataDir": "/data/a;b", "SchedulerResponsiveness": 3}.items() <= first["settings"].items()
    assert {**common, "DataDir": "/data/c", "SchedulerResponsiveness": 9}.items() <= second["settings"].items()
    assert len(second["threads"]) == 5
    assert [notice.split(": ")[-1] for notice in second["notices"] if "ignored" in notice] == ["NoOfReplicas"]
    assert any("--node-id" in notice for notice in first["notices"])
    assert "NodeId=4" in refusal("-c", path, "--node-id", 4)


def test_ndbs_own_names_are_known_and_those_that_matter_are_warned_of(write):
    filler = "".join(f"Other{number}=1\n" for number in range(30))
    text = f"[ndbd default]\nTimeBetweenLocalCheckpoints=20\n{filler}TotalMemoryConfig=8G\n"
    text += "[ndbd]\nId=2\n[ndbd]\nId=3\nPort=3\nfilesystempath=/fast\n"
    report = check("-c", write("config.ini", text), "--node-id", 3, "--cpus", 2)
    assert report["settings"]["Port"] == 3
    memory, path, rest = report["notices"]
    assert "config.ini:33: TotalMemoryConfig is ignored: DataMemory" in memory
    assert re.search("config.ini:39: filesystempath is ignored: .* in DataDir", path)
    assert "TimeBetweenLocalCheckpoints" in rest
    assert "did you mean" not in rest


def test_a_long_line_of_an_ini_file_is_read_whole(write):
    entries = ",".join(f"ldm={{cpubind={cpu}}}" for cpu in range(1000))
    report = check("-c", write("config.ini", f"[ndbd default]\nThreadConfig={entries}\n"), "--cpus", 1024)
    assert [thread["cpus"] for thread in report["threads"] if thread["type"] == "ldm"] == [[n] for n in range(1000)]


def test_a_misspelt_name_in_an_ini_file_gets_a_suggestion(write):
    [notice] = check("-c", write("config.ini", "[ndbd default]\nDataMemroy=1G"))["notices"][:1]
    assert "DataMemroy (line 2; did you mean DataMemory?)" in notice


def test_a_password_opens_other_addresses_and_is_never_shown(write):
    arguments = ["--check", "--set", "BindAddress=0.0.0.0", "--set", f"PasswordFile={write('secret', 'hunter2')}"]
    for result in batond(*arguments), batond(*arguments, "--json"):
        assert "0.0.0.0" in result.stdout
        assert "hunter2" not in result.stdout + result.stderr


@pytest.mark.parametrize(("content", "message"), [("\n", "empty"), ("a\nb\n", "several lines"), ("x" * 513, "512")])
def test_a_doubtful_password_file_is_refused(content, message, write):
    assert message in refusal("--set", f"PasswordFile={write('secret', content)}")


def test_blanks_around_a_password_are_no_part_of_it(start_node, write):
    node = start_node(PasswordFile=write("secret", "\ufeff\r\n two words \t\r\n  \r\n"))
    assert node.redis(password="two words").ping()


@pytest.mark.parametrize(("name", "text"), [("a.conf", ""), ("a.conf", "# Port = 1;"), ("a.ini", "[mysqld]\nPort=1")])
def test_a_file_that_sets_nothing_gets_a_notice(name, text, write):
    assert f"{name} has no settings" in check("--port", 1, "-c", write(name, text))["notices"][0]


def test_a_users_text_stays_text():
    path = b"a\x1b[2J\xff"
    assert "a\\x1b[2J\\xff" in batond("--check", "--data-dir", path).stdout
    assert check("--data-dir", path)["settings"]["DataDir"] == "a\\x1b[2J\\xff"
    assert "\x1b" not in refusal("--set", "Port=\x1b[2J")


def test_the_manual_has_every_setting_with_its_default_and_range():
    rows = {name: rest for name, *rest in re.findall(r"^\| `([A-Z]\w+)` \| (.*?) \| (.*?) \|.*\|$", MANUAL, re.M)}
    assert rows.keys() == check()["settings"].keys()
    help_text = batond("--help").stdout
    for name, (default, values) in rows.items():
        shown = re.search(rf"^  {name:35} (.{{13}})", help_text, re.M)[1].strip()
        assert default == (f"`{shown}`" if shown else "none"), name
        if limits := re.match(r"(\d\w*) to (\d\w*)", values):
            assert re.search(rf"from {limits[1]} to {limits[2]}\b", refusal("--set", f"{name}=x")), name


def test_the_manuals_example_files_are_valid(write):
    examples = re.findall(r"```(conf|ini)\n(.*?)```", MANUAL, re.S)
    assert {kind for kind, _ in examples} == {"conf", "ini"}
    for kind, text in examples:
        assert check("-c", write(f"example.{kind}", text), "--cpus", 8)["settings"]["DataMemory"] == 4 * GIB


def test_each_thread_is_named_and_pinned_as_planned(start_node):
    cpus = sorted(os.sched_getaffinity(0))
    node = start_node(f"recv={{cpubind={cpus[0]}}},ldm={{cpubind={cpus[-1]},thread_prio=0}}")
    tasks = {(task / "comm").read_text().strip(): int(task.name) for task in Path(f"/proc/{node.pid}/task").iterdir()}
    assert os.sched_getaffinity(tasks["recv-0"]) == {cpus[0]}
    assert os.sched_getaffinity(tasks["ldm-0"]) == {cpus[-1]}
    assert os.sched_getaffinity(tasks["main-0"]) == set(cpus)
    assert os.getpriority(os.PRIO_PROCESS, tasks["ldm-0"]) == 19

"""The baton command: its conventions, and get, put, del, stats, reshape and checkpoint."""

import base64
import json
import os
import pty
import re
import socket
import subprocess

import pytest

from harness import BATON, ROOT, baton, free_port, freeze, wait_until
from native import VALUE_BYTES_MAX

DOCUMENTED_HERE = ["get", "put", "del", "stats", "top", "reshape", "checkpoint"]


@pytest.fixture(scope="module")
def shared_node(start_module_node):
    return start_module_node()


def on_a_terminal(*arguments):
    primary, secondary = pty.openpty()
    with open(primary, "rb", buffering=0) as screen:
        subprocess.run([BATON, *map(str, arguments)], stdout=secondary, check=True)
        output = screen.read(4096)
        os.close(secondary)
    return output


def test_every_subcommand_has_help_with_examples():
    subcommands = re.findall(r"^  ([a-z]+)  ", baton("--help").stdout, re.MULTILINE)
    assert set(DOCUMENTED_HERE) <= set(subcommands)
    for subcommand in subcommands:
        text = baton(subcommand, "--help").stdout
        assert f"baton {subcommand}" in text.partition("Examples:")[2]
        assert baton("help", subcommand).stdout == text
    assert re.fullmatch(r"baton \d+\.\d+\.\d+\n", baton("--version").stdout)


@pytest.mark.parametrize("subcommand", DOCUMENTED_HERE)
def test_every_flag_is_in_the_manual(subcommand):
    flags = set(re.findall(r"^  (--[a-z-]+)", baton(subcommand, "--help").stdout, re.MULTILINE))
    assert flags <= set(re.findall(r"--[a-z-]+", (ROOT / "docs/reference/commands.md").read_text()))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "--help"),
        (["stast"], 'did you mean "stats"'),
        (["--port", "1", "stats"], "a subcommand must come before --port"),
        (["stats", "--prot", "1"], "did you mean --port"),
        (["stats", "--js"], "unknown flag --js"),
        (["stats", "--port"], "--port needs a value"),
        (["stats", "--port", "65536"], "from 1 to 65535"),
        (["stats", "--port", "80x"], "whole number"),
        (["stats", "--timeout", "nan"], "--timeout takes a number"),
        (["stats", "--json=yes"], "takes no value"),
        (["stats", "--password-file", "/no/such/file"], "/no/such/file"),
        (["stats", "extra"], 'unexpected argument "extra"'),
        (["get"], "baton get KEY"),
        (["put", "key"], "baton put KEY VALUE"),
        (["put", "key", "--file", "/"], "Is a directory"),
        (["put", "key", "--file", "/dev/zero"], "too large"),
        (["reshape"], "give a layout"),
        (["reshape", "--responsiveness", "11"], "from 0 to 10"),
        (["top"], "needs a terminal"),
        (["\x1b[2J"], r"\x1b[2J"),
    ],
)
def test_wrong_call_exits_with_2_and_says_what_is_wrong(arguments, message):
    result = baton(*arguments, status=2)
    assert message in result.stderr
    assert result.stdout == ""


def test_put_get_and_del_with_a_missing_key_as_a_negative_answer(shared_node):
    assert shared_node.baton("put", "greeting", "héllo wörld").stdout == ""
    assert shared_node.baton("get", "greeting").stdout == "héllo wörld\n"
    shared_node.baton("del", "greeting")
    for subcommand in ("get", "del"):
        result = shared_node.baton(subcommand, "greeting", status=1)
        assert (result.stdout, result.stderr) == ("", "baton: no such key: greeting (error 626) [BATON_NO_SUCH_ROW]\n")


def test_empty_words_negative_numbers_and_dashes_are_data(shared_node):
    for key, value in (("", ""), ("-5", "-0.5"), ("-", "-")):
        shared_node.baton("put", key, value)
        assert shared_node.baton("get", key).stdout == value + "\n"
    baton("put", f"--port={shared_node.port}", "--", "--json", "--help")
    assert baton("get", "--port", shared_node.port, "--", "--json").stdout == "--help\n"


def test_any_bytes_pass_through_files_and_pipes(shared_node, tmp_path):
    value = bytes(range(256)) * 4000
    (tmp_path / "value").write_bytes(value)
    shared_node.baton("put", b"\xff", "--file", tmp_path / "value")
    assert shared_node.baton("get", b"\xff", "--raw", text=False).stdout == value
    shared_node.baton("put", "piped", "--file", "-", input=b"\0\r\n", text=False)
    assert shared_node.baton("get", "piped", text=False).stdout == b"\0\r\n\n"
    too_large = shared_node.baton("put", "k", "--file", "-", input=bytes(VALUE_BYTES_MAX + 1), text=False, status=2)
    assert b"64" in too_large.stderr


@pytest.mark.parametrize("value", [b"\xff", b"\xff\0", b"\xff\0\x80", b"\xed\xa0\x80!"])
def test_json_carries_bytes_that_are_not_text_in_base64(shared_node, value):
    shared_node.baton("put", "binary", "--file", "-", input=value, text=False)
    answer = json.loads(shared_node.baton("get", "binary", "--json").stdout)
    assert answer == {"key": "binary", "found": True, "value": {"base64": base64.b64encode(value).decode()}}


def test_json_tells_each_outcome(shared_node):
    def answer(*arguments, status=0):
        return json.loads(shared_node.baton(*arguments, "--json", status=status).stdout)

    assert answer("put", "j", 'say "é"\n') == {"key": "j", "stored": True}
    assert answer("get", "j") == {"key": "j", "found": True, "value": 'say "é"\n'}
    assert answer("del", "j") == {"key": "j", "deleted": True}
    assert answer("del", "j", status=1) == {"key": "j", "deleted": False}
    assert answer("get", "j", status=1) == {"key": "j", "found": False}


def test_value_cannot_control_the_terminal(shared_node):
    shared_node.baton("put", "escape", "é\x1b[2J\x9b\u202e".encode() + b"\xff")
    shown = on_a_terminal("get", "escape", "--port", shared_node.port)
    assert shown.decode().strip() == r"é\x1b[2J\xc2\x9b\xe2\x80\xae\xff"


def test_output_that_cannot_be_written_is_a_failure(shared_node):
    with open("/dev/full", "w") as full:
        command = [BATON, "stats", "--port", str(shared_node.port)]
        assert subprocess.run(command, stdout=full, stderr=subprocess.DEVNULL, check=False).returncode == 3


def test_absent_silent_or_foreign_server_exits_with_3_and_names_it():
    port = free_port()
    assert f"127.0.0.1 port {port}: Connection refused" in baton("stats", "--port", port, status=3).stderr
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = [BATON, "get", "k", "--port", str(server.getsockname()[1])]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process, server.accept()[0] as peer:
            peer.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")
            assert "not in baton's protocol" in process.communicate()[1]
        assert process.returncode == 3
        assert "did not answer in time" in baton(*command[1:], "--timeout", 0.05, status=3).stderr


def test_full_node_says_that_it_is_full(start_node):
    node = start_node(MaxClients=1)
    with node.native():
        assert "MaxClients" in node.baton("get", "k", status=3).stderr


def test_password_file_is_read_however_it_was_saved(start_node, tmp_path):
    for name, content in (("node", b"sesame\n"), ("notepad", b"\xef\xbb\xbfsesame\r\n"), ("wrong", b"barley\n")):
        (tmp_path / name).write_bytes(content)
    node = start_node(PasswordFile=tmp_path / "node")
    node.baton("put", "k", "v", "--password-file", tmp_path / "notepad")
    assert "--password-file" in node.baton("get", "k", status=2).stderr
    refusal = node.baton("get", "k", "--password-file", tmp_path / "wrong", status=2).stderr
    assert "password" in refusal
    assert "barley" not in refusal


def test_stats_shows_the_rows_and_each_thread(start_node):
    node = start_node("two-stage")
    node.baton("put", "k", "v")
    wait_until(lambda: json.loads(node.baton("stats", "--json").stdout)["rows"] == 1, "the row to be counted")
    text = node.baton("stats").stdout
    assert re.search(r"^layout +two-stage, responsiveness 5", text, re.MULTILINE)
    assert re.search(r"^data +1 row in ", text, re.MULTILINE)
    assert re.search(r"^main-0 +\S*tc\+ldm", text, re.MULTILINE)
    assert "\x1b" not in text


def test_reshape_reports_the_new_layout_or_why_not(node):
    assert "now running wide, with responsiveness 2" in node.baton("reshape", "wide", "--responsiveness", 2).stdout
    assert json.loads(node.baton("reshape", "--responsiveness", 9, "--json").stdout)["layout"] == "wide"
    assert "three-stage" in node.baton("reshape", "tree-stage", status=2).stderr
    with node.native() as client:
        client.begin().write(b"open", b"v")
        assert "transaction" in node.baton("reshape", "single", status=3).stderr
    assert (node.stats()["layout"], node.stats()["responsiveness"]) == ("wide", 9)


def test_checkpoint_returns_once_it_has_ended(start_node):
    node = start_node(Durability="commit")
    node.baton("put", "k", "v")
    before = node.stats()["durability"]["checkpoints"]
    assert "checkpoint done" in node.baton("checkpoint").stdout
    assert isinstance(json.loads(node.baton("checkpoint", "--json").stdout), dict)
    assert node.stats()["durability"]["checkpoints"] >= before + 2


def test_checkpoint_without_durability_is_refused_plainly(shared_node):
    assert re.search(r"Durability.* \(error 7008\) \[BATON_REFUSED\]", shared_node.baton("checkpoint", status=2).stderr)


def test_stopped_node_times_out(node):
    freeze(node.process)
    assert "did not answer in time" in node.baton("checkpoint", "--timeout", 0.05, status=3).stderr


def test_reshape_takes_its_two_settings_from_a_file_and_names_the_others(node, tmp_path):
    (tmp_path / "a.conf").write_text('ThreadConfig = "wide";\nSchedulerResponsiveness = 9;\nDataMemory = "1G";')
    (tmp_path / "b.ini").write_text("[ndbd default]\nDataMemory=1G")
    result = node.baton("reshape", "a.conf", "--json", cwd=tmp_path)
    assert {"layout": "wide", "responsiveness": 9}.items() <= json.loads(result.stdout).items()
    assert "a.conf:3: a reshape leaves DataMemory as it is" in result.stderr
    assert "responsiveness 2" in node.baton("reshape", "a.conf", "--responsiveness", 2, cwd=tmp_path).stdout
    assert "sets neither" in node.baton("reshape", "b.ini", cwd=tmp_path, status=2).stderr
    assert "No such file" in node.baton("reshape", "c.conf", cwd=tmp_path, status=2).stderr


def test_compare_says_when_the_responsiveness_will_not_change_the_batches():
    result = baton("compare", "single", "--responsiveness", "0,10", "--set", "MaxBatchSize=64", "--dry-run")
    assert result.stderr.count("MaxBatchSize is fixed at 64") == 1

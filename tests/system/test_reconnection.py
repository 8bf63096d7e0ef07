"""libbaton's `reconnect`. The scenarios and their checks are in programs/reconnecting_client.c."""

import subprocess

import pytest

from certificates import Pki
from harness import BUILD, background, freeze, wait_until
from ledger import FICKLE_DISK_NODE

CLIENT = BUILD / "tests/system/programs/reconnecting_client"

PROMISES = {
    "the_call_after_a_restart_works": "idle",
    "a_call_fails_while_the_node_is_down_and_is_not_sent_later": "down",
    "what_was_pending_is_never_sent_again": "pending",
    "no_part_of_a_lost_transaction_reaches_the_node": "transactions",
    "a_lost_scan_neither_reads_nor_closes_a_new_one": "scans",
    "an_event_loop_gets_a_new_descriptor": "loop",
    "threads_on_one_socket_all_go_on": "threads",
    "a_call_can_wait_for_the_node_to_come_back": "patient",
    "without_the_option_a_loss_is_final": "off",
}


def act_on(node, action):
    if action == "freeze":
        freeze(node.process)
    elif action == "stop":
        node.stop()
    elif action == "hold":
        node.stop()
        (node.directory / "hold-reads").touch()
        node.restart(Port=node.port, wait=False)
        wait_until((node.directory / "held").exists, "the load to begin")
    elif action == "release":
        (node.directory / "hold-reads").unlink()
        node.wait_ready()
    else:
        if action == "crash":
            node.kill()
        node.restart(Port=node.port)


def play(node, scenario, *login):
    command = [CLIENT, scenario, str(node.port), *login]
    with background(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as client:
        for action in client.stdout:
            act_on(node, action.strip())
            print(file=client.stdin, flush=True)
        assert client.wait() == 0


@pytest.mark.parametrize("scenario", PROMISES.values(), ids=PROMISES)
def test_reconnection(start_node, scenario):
    play(start_node(Durability="commit"), scenario)


def test_a_call_waits_until_the_node_has_loaded(start_node):
    play(start_node(program=FICKLE_DISK_NODE, Durability="commit"), "loading")


@pytest.mark.parametrize("scenario", ["idle", "pending"])
def test_it_dials_again_with_the_same_login_and_tls(start_node, tmp_path, scenario):
    pki = Pki(tmp_path)
    (tmp_path / "users.acl").write_text("user default off\nuser shop on >secret ~* +@all\n")
    node = start_node(Durability="commit", UsersFile=tmp_path / "users.acl", **pki.node.settings)
    play(node, scenario, pki.ca, "shop", "secret")

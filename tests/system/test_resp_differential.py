"""The same random commands go to baton and to a real Redis or Valkey server, and the replies must agree.

BATON_REDIS_SERVER names that server's program; without it, PATH is searched. BATON_SEED picks other commands.
"""

import os

import pytest

from harness import SANITIZED
from random_commands import DATABASES, DEADLINE_SPACING_SECONDS, FAR_FUTURE_SECONDS, KEYS, RandomCommands
from resp_client import OK, QUEUED, RespClient

SEED = int(os.environ.get("BATON_SEED", "1"))
PIPELINES = 40 if SANITIZED else 200


def times_agree(name, ours, theirs):
    """A deadline that was given as an absolute time must come back exactly."""
    unit = 1000 if name.startswith("P") else 1
    if theirs < 0 or (name.endswith("TIME") and theirs >= FAR_FUTURE_SECONDS * unit):
        return ours == theirs
    return abs(ours - theirs) < DEADLINE_SPACING_SECONDS * unit / 2


def agree(command, ours, theirs):
    name = command[0].upper()
    if isinstance(ours, int) and isinstance(theirs, int) and name.endswith(("TTL", "EXPIRETIME")):
        return times_agree(name, ours, theirs)
    if isinstance(ours, list) and isinstance(theirs, list):
        if name in ("KEYS", "HKEYS", "HVALS"):
            return sorted(ours) == sorted(theirs)
        if name == "HGETALL":
            return sorted(zip(ours[::2], ours[1::2], strict=True)) == sorted(
                zip(theirs[::2], theirs[1::2], strict=True)
            )
    return ours == theirs


def exchanges(commands, our_replies, their_replies):
    """Pairs each command with its two replies, and a queued command with its parts of EXEC's."""
    queued = []
    for command, ours, theirs in zip(commands, our_replies, their_replies, strict=True):
        if command == ["EXEC"] and isinstance(ours, list) and isinstance(theirs, list):
            yield from zip(queued, ours, theirs, strict=True)
        else:
            yield command, ours, theirs
        queued = [*queued, command] if theirs == QUEUED else []


def check_agreement(baton, peer, commands):
    history = []
    for command, ours, theirs in exchanges(commands, baton.pipeline(commands), peer.pipeline(commands)):
        history.append(f"{command!r:.200} -> {ours!r:.200}")
        assert agree(command, ours, theirs), "\n".join([*history[-20:], f"the peer said {theirs!r:.200}"])


@pytest.mark.parametrize("layout", ["single", "wide", "query"])
@pytest.mark.parametrize("version", [2, 3])
def test_replies_agree_with_a_real_server(start_node, peer_port, layout, version):
    generator = RandomCommands(f"{SEED} {layout} {version}")
    with RespClient(start_node(layout).port) as baton, RespClient(peer_port) as peer:
        for client in (baton, peer):
            client("HELLO", version)
            assert client("FLUSHALL") == OK
        for _ in range(PIPELINES):
            check_agreement(baton, peer, generator.pipeline())


def test_each_crash_leaves_what_a_real_server_holds(start_node, peer_port):
    generator = RandomCommands(f"{SEED} crashes")
    node = start_node(Durability="commit")
    reads = [[name, key] for key in KEYS for name in ("TYPE", "GET", "HGETALL", "PEXPIRETIME")]
    # It leaves the peer's connection in database 0, where baton's next one starts.
    survey = [command for database in reversed(DATABASES) for command in (["SELECT", database], *reads)]
    with RespClient(peer_port) as peer:
        assert peer("FLUSHALL") == OK
        for layout in ["wide", "single"] * (1 if SANITIZED else 3):
            with RespClient(node.port) as baton:
                for checkpoint_follows in (True, False):
                    check_agreement(baton, peer, generator.pipeline())
                    check_agreement(baton, peer, [generator.hash_command() for _ in range(200)])
                    if checkpoint_follows:
                        node.baton("checkpoint")
            node.kill()
            with RespClient(node.restart(layout).port) as baton:
                check_agreement(baton, peer, survey)

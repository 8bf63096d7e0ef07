"""Each family of commands gives a real server's replies, and leaves its data. See differential.py."""

import pytest

from differential import SEED, check_agreement, version_of
from harness import SANITIZED
from random_commands import DATABASES, KEYS, RandomCommands
from random_lists import RandomLists
from random_scripts import InScripts
from random_sets import RandomFields, RandomSets, RandomSortedSets
from random_streams import RandomStreams
from resp_client import OK, RespClient

PIPELINES = 40 if SANITIZED else 200
GENERATORS = [
    RandomCommands,
    RandomLists,
    RandomStreams,
    RandomFields,
    RandomSets,
    RandomSortedSets,
]


@pytest.fixture(params=GENERATORS, ids=lambda generator: generator.__name__)
def make_generator(request, peer_port):
    with RespClient(peer_port) as peer:
        assert peer("FLUSHALL") == OK
        version = version_of(peer)
    return lambda seed: request.param(f"{SEED} {seed}", version)


def check_replies(node, peer_port, generator, version, pipelines):
    with RespClient(node.port) as baton, RespClient(peer_port) as peer:
        for client in (baton, peer):
            client("HELLO", version)
        for _ in range(pipelines):
            check_agreement(generator, baton, peer, generator.pipeline())


@pytest.mark.parametrize(("layout", "version"), [("single", 2), ("single", 3), ("wide", 2), ("query", 3)])
def test_replies_agree_with_a_real_server(start_node, peer_port, make_generator, layout, version):
    check_replies(start_node(layout), peer_port, make_generator(f"{layout} {version}"), version, PIPELINES)


def check_crashes(start_node, peer_port, generator, rounds):
    node = start_node(Durability="commit")
    reads = [command for key in KEYS for command in generator.survey(key)]
    # It leaves the peer's connection in database 0, where baton's next one starts.
    survey = [command for database in reversed(DATABASES) for command in (["SELECT", database], *reads)]
    with RespClient(peer_port) as peer:
        for layout in ["wide", "single"] * rounds:
            with RespClient(node.port) as baton:
                for checkpoint_follows in (True, False):
                    check_agreement(generator, baton, peer, generator.pipeline())
                    check_agreement(generator, baton, peer, [generator.own_command() for _ in range(200)])
                    if checkpoint_follows:
                        node.baton("checkpoint")
            node.kill()
            with RespClient(node.restart(layout).port) as baton:
                check_agreement(generator, baton, peer, survey)


def test_each_crash_leaves_what_a_real_server_holds(start_node, peer_port, make_generator):
    check_crashes(start_node, peer_port, make_generator("crashes"), 1 if SANITIZED else 3)


@pytest.mark.parametrize(("layout", "version"), [("wide", 2), ("single", 3)])
def test_replies_agree_inside_scripts(start_node, peer_port, make_generator, layout, version):
    generator = InScripts(make_generator(f"scripts {layout}"), version)
    check_replies(start_node(layout), peer_port, generator, version, PIPELINES // 4)


def test_each_crash_leaves_what_scripts_wrote(start_node, peer_port, make_generator):
    check_crashes(start_node, peer_port, InScripts(make_generator("scripts and crashes"), 2), 1)

"""Fixtures that start nodes. A test fails if a node of its own crashed, tripped a sanitizer or didn't stop cleanly."""

import os
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager

import pytest

pytest.register_assert_rewrite("harness")

from groups import Etcd, Group  # noqa: E402
from harness import BUILD, LAYOUTS, Node, free_port, run, wait_until  # noqa: E402

# These are about text and flags, and start hundreds of programs that have one thread. ASan runs them.
NOT_FOR_TSAN = (
    "test_bench_flags.py",
    "test_configuration.py",
    "test_help_examples.py",
    "test_import_export.py",
    "test_table_commands.py",
    "test_queries.py::test_conditions_choose",
    "test_queries.py::test_a_wrong_query",
    "test_queries.py::test_values_need_no_quotes",
    "test_table_changes.py::test_the_command_",
)


def pytest_collection_modifyitems(items):
    for item in items:
        if BUILD.name == "tsan" and item.nodeid.partition("tests/system/")[2].startswith(NOT_FOR_TSAN):
            item.add_marker(pytest.mark.skip(reason="it has no race for TSan to find"))


@contextmanager
def node_starter(tmp_path_factory):
    def stop(node):
        if node.process:
            node.stop()

    with ExitStack() as cleanup:

        def start(layout="single", *, wait=True, **options):
            node = Node(tmp_path_factory.mktemp("node"), layout, **options)
            cleanup.callback(stop, node)
            return node.start(wait=wait)

        yield start


@pytest.fixture
def start_node(tmp_path_factory):
    """start_node("wide", Durability="commit") gives a ready Node."""
    with node_starter(tmp_path_factory) as start:
        yield start


@pytest.fixture(scope="module")
def start_module_node(tmp_path_factory):
    """The same, for a node that all the tests of a file share."""
    with node_starter(tmp_path_factory) as start:
        yield start


@pytest.fixture(scope="module", params=["single", "wide"])
def shared_node(request, start_module_node):
    """A file that needs other layouts or settings defines its own."""
    return start_module_node(request.param)


@pytest.fixture
def node(start_node):
    return start_node()


@pytest.fixture(params=LAYOUTS)
def layout(request):
    return request.param


@pytest.fixture
def node_in_each_layout(start_node, layout):
    return start_node(layout)


@pytest.fixture(scope="session")
def etcd(tmp_path_factory):
    """For the tests that leave it alone."""
    server = Etcd(tmp_path_factory.mktemp("etcd"))
    try:
        yield server.start()
    finally:
        server.stop()


@pytest.fixture
def start_group(etcd, start_node):
    """start_group(MinInSync=2).fill("single", "wide") gives a primary and a backup."""
    return lambda **settings: Group(etcd, start_node, **settings)


@pytest.fixture
def in_own_network():
    """in_own_network(SHELL COMMANDS) is a prefix for a node."""
    if run("unshare", "--map-root-user", "--net", "true", status=None).returncode:
        pytest.skip("network namespaces are not allowed here")
    return lambda preparation: ["unshare", "--map-root-user", "--net", "sh", "-ec", f'{preparation}; exec "$@"', "-"]


@pytest.fixture
def password_file(tmp_path):
    (tmp_path / "password").write_text("open sesame\n")
    return tmp_path / "password"


def accepts_connections(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="module")
def peer_port(tmp_path_factory):
    """Of a real Valkey or Redis server. BATON_REDIS_SERVER names its program; without it, PATH is searched."""
    program = os.environ.get("BATON_REDIS_SERVER") or shutil.which("valkey-server") or shutil.which("redis-server")
    assert program, "no valkey-server or redis-server on PATH: run scripts/test.sh, or set BATON_REDIS_SERVER"
    port = free_port()
    command = [program, "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--hz", "500"]
    with subprocess.Popen(command, cwd=tmp_path_factory.mktemp("peer"), stdout=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: accepts_connections(port), program)
            yield port
        finally:
            server.kill()

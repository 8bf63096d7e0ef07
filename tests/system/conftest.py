"""Fixtures that start nodes. A test fails if a node of its own crashed, tripped a sanitizer or didn't stop cleanly."""

import os
import re
import resource
import shutil
import subprocess
from contextlib import ExitStack, contextmanager

import pytest

pytest.register_assert_rewrite("harness")

from certificates import Pki  # noqa: E402
from groups import Etcd, Group  # noqa: E402
from harness import BUILD, LAYOUTS, Node, accepts_connections, background, free_port, run, wait_until  # noqa: E402
from listeners import Clients  # noqa: E402
from resp_client import RespClient  # noqa: E402
from shards import Cluster  # noqa: E402

# TSan leaves out the tests whose names begin so. ASan runs them.
NOT_FOR_TSAN = (
    # These are about text and flags, and start hundreds of programs that have one thread.
    "test_bench_flags.py",
    "test_configuration.py",
    "test_help_examples.py",
    "test_import_export.py",
    "test_table_commands.py",
    "test_queries.py::test_conditions_choose",
    "test_queries.py::test_a_wrong_query",
    "test_queries.py::test_values_need_no_quotes",
    "test_table_changes.py::test_the_command_",
    # These are about `baton copy`, which has one thread, and the node serves them on one.
    "test_copy.py::test_a_server_without_the_newer_commands",
    "test_copy.py::test_keys_that_the_target_cannot_take",
    "test_copy.py::test_more_changed_keys_than_are_remembered",
    "test_copy.py::test_the_source_is_only_read",
    # These give much work to a node that serves on one thread and has no files.
    "test_eviction.py::test_a_few_keys_with_a_deadline",
    "test_eviction.py::test_a_lowered_limit_is_met_by_a_smaller_index",
    "test_freed_memory.py::test_a_full_node_takes_large_writes_right_behind_the_command_that_empties_it[single",
    "test_large_tables.py::test_a_transaction_pays_for_each_full_node",
    "test_large_tables.py::test_updates_on_a_full_node",
    "test_scripts.py::test_deep_recursion_and_wild_arguments",
    "test_scripts.py::test_garbage_does_not_add_up",
    "test_sets.py::test_a_full_node_refuses_a_store",
    "test_tables.py::test_the_largest_row_can_be_scanned",
    # These are slow, and the test's other case has the same threads do the same.
    "test_checkpoints.py::test_no_row_of_a_checkpoint_undoes_a_write_that_followed_its_copy[single]",
    "test_disk_space.py::test_large_hashes_fit_on_a_disk_of_twice_the_data_plus_the_redo_log[1000]",
    # These are slow, and are about amounts of memory and of redo. Other tests have the same threads do the same.
    "test_disk_space.py::test_other_writers_do_not_take_the_redo",
    "test_group_features.py::test_a_new_primary_goes_on_evicting",
    "test_shard_features.py::test_slots_move_while_both_groups_evict[allkeys-random]",
    # These settings change nothing between threads in this test, which the other settings repeat.
    *(
        f"test_setting_ranges.py::test_a_node_serves_with_a_setting_at_the_end_of_its_range[{setting}"
        for settings in (
            ("BackupReads", "FailoverTimeout", "MinInSync", "NodeGroup"),
            ("EvictionPolicy", "LoginTimeout", "Script", "Transaction", "VanishedClientTimeout"),
        )
        for setting in settings
    ),
)

# Here the thread that serves meets the node's others: for the disk, the group, signals and the watchdog.
EVERY_LAYOUT_FOR_TSAN = (
    "test_backup.py",
    "test_checkpoints.py",
    "test_crash.py",
    "test_disk_space.py",
    "test_durability.py",
    "test_failover.py",
    "test_group_operation.py",
    "test_live_settings.py",
    "test_lost_files.py",
    "test_monitoring.py",
    "test_replication.py",
    "test_reshape.py",
    "test_resp_durability.py",
    "test_shards.py",
    "test_signals.py",
    "test_slot_moves.py",
    "test_slow_disk.py",
    "test_thread_attributes.py",
    "test_watch.py",
)


def repeats_wide_on_one_thread(name, names):
    """Every layout runs the same blocks, and those that share a thread can't race."""
    test, bracket, case = name.partition("[")
    twin = test + bracket + re.sub(r"\b(single|unbatched)\b", "wide", case, count=1)
    return twin != name and twin in names and not name.startswith(EVERY_LAYOUT_FOR_TSAN)


def pytest_configure(config):
    """By default, an assertion that fails in a test's own thread is only a warning."""
    config.addinivalue_line("filterwarnings", "error::pytest.PytestUnhandledThreadExceptionWarning")


def pytest_collection_modifyitems(items):
    if BUILD.name != "tsan":
        return
    tests = {item.nodeid.partition("tests/system/")[2]: item for item in items}
    for name, item in tests.items():
        if name.startswith(NOT_FOR_TSAN):
            item.add_marker(pytest.mark.skip(reason="it has no race for TSan to find"))
        elif repeats_wide_on_one_thread(name, tests):
            item.add_marker(pytest.mark.skip(reason="TSan runs it in the layout `wide`"))


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish(session, exitstatus):
    """The nodes of a whole run leave some 18 GB of files, which only a failure makes worth keeping."""
    if exitstatus == pytest.ExitCode.OK and not hasattr(session.config, "workerinput"):
        shutil.rmtree(session.config._tmp_path_factory.getbasetemp(), ignore_errors=True)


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


@pytest.fixture
def client(node):
    with RespClient(node.port) as client:
        yield client


@pytest.fixture
def clients(shared_node):
    with Clients(shared_node.port) as clients:
        yield clients


@pytest.fixture(params=LAYOUTS)
def layout(request):
    return request.param


@pytest.fixture
def node_in_each_layout(start_node, layout):
    return start_node(layout)


@pytest.fixture(scope="session")
def etcd(tmp_path_factory):
    """For the tests that leave it alone."""
    with Etcd(tmp_path_factory.mktemp("etcd")) as server:
        yield server.start()


@pytest.fixture
def own_etcd(tmp_path):
    """For a test that stops, freezes or wipes it."""
    with Etcd(tmp_path) as server:
        yield server.start()


@pytest.fixture
def start_group(etcd, start_node):
    """start_group(MinInSync=2).fill("single", "wide") gives a primary and a backup."""
    return lambda **settings: Group(etcd, start_node, **settings)


@pytest.fixture
def cluster(etcd, start_node):
    """A sharded cluster with no group yet."""
    return Cluster(etcd, start_node)


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    return Pki(tmp_path_factory.mktemp("pki"))


@pytest.fixture
def stack():
    """Closes what a test has entered into it."""
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def in_own_network():
    """in_own_network(SHELL COMMANDS) is a prefix for a node."""
    if run("unshare", "--map-root-user", "--net", "true", status=None).returncode:
        pytest.skip("network namespaces are not allowed here")
    return lambda preparation: ["unshare", "--map-root-user", "--net", "sh", "-ec", f'{preparation}; exec "$@"', "-"]


@pytest.fixture
def allow_open_files():
    """allow_open_files(COUNT) raises the limit for the test and its nodes, or skips the test if it can't."""

    def allow(count):
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        if most < count:
            pytest.skip(f"a process may open only {most} files here")
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

    return allow


@pytest.fixture
def secret(tmp_path):
    (tmp_path / "secret").write_text("what only the nodes know\n")
    return tmp_path / "secret"


@pytest.fixture
def password_file(tmp_path):
    (tmp_path / "password").write_text("open sesame\n")
    return tmp_path / "password"


@pytest.fixture(scope="module")
def peer_port(tmp_path_factory):
    """Of a real Valkey or Redis server. BATON_REDIS_SERVER names its program; without it, PATH is searched."""
    program = os.environ.get("BATON_REDIS_SERVER") or shutil.which("valkey-server") or shutil.which("redis-server")
    assert program, "no valkey-server or redis-server on PATH: run scripts/test.sh, or set BATON_REDIS_SERVER"
    port = free_port()
    command = [program, "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--hz", "500"]
    with background(command, cwd=tmp_path_factory.mktemp("peer"), stdout=subprocess.DEVNULL):
        wait_until(lambda: accepts_connections(port), program)
        yield port

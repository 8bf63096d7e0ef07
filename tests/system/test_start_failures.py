"""Whatever the system withholds at a start, the node works, or gives the cause and status 3, and never a trace."""

import errno
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import BATOND, PATIENCE_SECONDS, SANITIZED, WITHOUT_CALL, wait_until

pytestmark = pytest.mark.skipif(SANITIZED, reason="a sanitizer's own needs would be the first to be refused")


def failure_under(prefix, folder, program=BATOND, arguments=()):
    """The last line of the log, or None if the node got ready."""
    command = ["prlimit", "--core=0", *prefix, program, "--port", "0", "--thread-config", "query", *arguments]
    shutil.rmtree(folder / "baton-data", ignore_errors=True)
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as node:
        if is_ready := bool(node.stdout.readline()):
            node.terminate()
        _, log = node.communicate(timeout=PATIENCE_SECONDS)
    assert node.returncode == (0 if is_ready else 3), (prefix, log)
    assert not any(folder.rglob("*trace*"))
    return None if is_ready else log.splitlines()[-1]


def assert_fails_until_it_works(failures, cause):
    assert re.search(cause, next(failures))
    for failure in failures:
        if failure is None:
            return
        assert re.search(cause, failure)
    raise AssertionError("it never started")


def test_a_lack_of_descriptors_is_named_wherever_it_strikes(tmp_path):
    failures = (failure_under(["prlimit", f"--nofile={count}"], tmp_path) for count in range(4, 100))
    assert_fails_until_it_works(failures, "Too many open files")


def test_a_limit_on_file_sizes_is_named(tmp_path):
    failures = (failure_under(["prlimit", f"--fsize={size}"], tmp_path) for size in [0, 1000, 5000, 1 << 20])
    assert_fails_until_it_works(failures, "File too large")


@pytest.mark.skipif(os.geteuid() != 0, reason="it needs a user with no other thread")
def test_a_lack_of_threads_is_named_wherever_it_strikes():
    stranger = 2_000_000 + os.getpid()
    become = ["setpriv", f"--reuid={stranger}", f"--regid={stranger}", "--clear-groups"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        program = shutil.copy(BATOND, folder)
        failures = (failure_under([*become, "prlimit", f"--nproc={count}"], folder, program) for count in range(1, 30))
        assert_fails_until_it_works(failures, "can't start the thread")


CALLS = """epoll_create1 epoll_ctl eventfd2 fallocate fdatasync flock fsync getdents64 getrandom listen prlimit64
pwrite64 sched_getaffinity socket"""


@pytest.mark.parametrize("call", CALLS.split())
def test_a_refused_system_call_is_named(tmp_path, call):
    failure = failure_under([WITHOUT_CALL, call], tmp_path)
    assert os.strerror(errno.EPERM) in failure


def test_a_lack_of_memory_is_named_wherever_it_strikes(tmp_path):
    arguments = ["--set", "PartitionsPerNode=256", "--set", "DataMemory=8M"]
    limits = (["prlimit", f"--as={mebibytes << 20}"] for mebibytes in (int(40 * 1.3**step) for step in range(30)))
    failures = (failure_under(limit, tmp_path, arguments=arguments) for limit in limits)
    assert_fails_until_it_works(failures, "[Mm]emory|can't start the thread")


def test_a_node_that_is_refused_statx_still_notices_a_lost_file(start_node):
    node = start_node(Durability="commit", prefix=[WITHOUT_CALL, "statx"])
    node.baton("checkpoint")
    (node.data_dir / "manifest").unlink()
    wait_until(lambda: "has been written anew" in node.log(), "new files")

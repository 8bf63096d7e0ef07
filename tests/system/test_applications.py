"""Programs on popular libraries, which know nothing of baton. Each of applications/ checks its own results.

BullMQ and the cluster clients run only from scripts/check-applications.sh, which gets Node.js and Go for them.

A cluster client's program takes `commands`, to try each kind of command once, or `load SECONDS`. Then it prints a line,
and repeats each kind of work on each of four tags until its input ends. It gives each of these loops so many seconds to
get through once more, and prints for each kind its errors, its longest gap, and how many loops are stuck.
"""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import redis
import rq

from groups import BRISK
from harness import background, run, wait_until
from native import NativeClient
from shards import UPPER, Cluster

HERE = Path(__file__).parent
APPLICATIONS = HERE / "applications"
NODE_MODULES = os.environ.get("BATON_NODE_MODULES", "")
GO_REDIS_APP = os.environ.get("BATON_GO_REDIS_APP", "")
CLUSTER_CLIENTS = {
    "redis-py": [sys.executable, APPLICATIONS / "redis_py_cluster_app.py"],
    "ioredis": ["node", APPLICATIONS / "ioredis_cluster_app.cjs"],
    "go-redis": [GO_REDIS_APP],
}
# Less than the minute after which go-redis reads the slots again in any case.
RECOVERY_SECONDS = 30

from_the_script = pytest.mark.skipif(not NODE_MODULES, reason="scripts/check-applications.sh runs this")


@pytest.fixture(params=["single", "wide"])
def node(request, start_node):
    return start_node(request.param, Durability="commit")


def environment(node, password=""):
    paths = {"PYTHONPATH": f"{HERE}:{APPLICATIONS}", "NODE_PATH": NODE_MODULES}
    return {**os.environ, **paths, "BATON_PORT": str(node.port), "BATON_PASSWORD": password}


def run_application(node, name, interpreter=sys.executable):
    run(interpreter, APPLICATIONS / name, env=environment(node))


@contextmanager
def worker(node, module, *arguments):
    """It is killed with its children, since RQ's takes a minute to stop in order."""
    command = [sys.executable, "-m", module, *arguments]
    with subprocess.Popen(command, env=environment(node), start_new_session=True) as process:
        try:
            yield
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def rq_worker(node, *arguments):
    return worker(node, "rq.cli", "worker", "--quiet", "--url", f"redis://127.0.0.1:{node.port}", *arguments)


def test_celery(node):
    with worker(node, "celery", "--quiet", "--app", "celery_app", "worker", "--concurrency", "2", "--without-mingle"):
        run_application(node, "celery_app.py")


def test_rq(node):
    with rq_worker(node, "--with-scheduler"):
        run_application(node, "rq_app.py")


def test_django_redis(node):
    run_application(node, "django_app.py")


def test_the_lock_of_redis_py(node):
    run_application(node, "lock_app.py")


@from_the_script
def test_bullmq(node):
    run_application(node, "bullmq_app.cjs", "node")


def test_a_queue_that_is_killed_under_load_keeps_every_acknowledged_job(node):
    acknowledged = {}

    def produce(producer):
        queue = rq.Queue(connection=node.redis())
        with suppress(redis.ConnectionError):
            for number in range(producer, 10**6, 4):
                acknowledged[queue.enqueue("operator.neg", number).id] = number

    queue = rq.Queue(connection=node.redis())
    with rq_worker(node, "--worker-class", "rq.SimpleWorker"), ThreadPoolExecutor(4) as pool:
        try:
            wait_until(lambda: rq.Worker.all(queue.connection), "the worker")
            producers = [pool.submit(produce, producer) for producer in range(4)]
            wait_until(lambda: len(acknowledged) > 100 and queue.finished_job_registry.count > 3, "some jobs")
        finally:
            node.kill()
        for producer in producers:
            producer.result()

    queue = rq.Queue(connection=node.restart().redis())
    waiting, finished = queue.get_job_ids(), queue.finished_job_registry.get_job_ids()
    in_hand = {*queue.intermediate_queue.get_job_ids(), *queue.started_job_registry.get_job_ids()}
    assert set(acknowledged) <= {*waiting, *in_hand, *finished}
    assert len(in_hand) <= 1 and len({*waiting, *finished}) == len(waiting) + len(finished)

    with rq_worker(node, "--worker-class", "rq.SimpleWorker"):
        wait_until(lambda: queue.finished_job_registry.count == len(finished) + len(waiting), "the waiting jobs")
    for job in rq.job.Job.fetch_many(list(set(acknowledged) - in_hand), queue.connection):
        assert job.return_value() == -acknowledged[job.id]


def test_redis_benchmark_runs_all_of_its_tests(node):
    result = run("redis-benchmark", "-p", node.port, "-n", 200, "-r", 1000, "--csv")
    tests = [line.split('"')[1].split()[0] for line in result.stdout.splitlines()[1:]]
    assert {"PING_INLINE", "LPOP", "SPOP", "ZPOPMIN", "LRANGE_600", "MSET"} <= set(tests)
    assert result.stderr == ""


@pytest.fixture(params=CLUSTER_CLIENTS)
def cluster_client(request):
    if not CLUSTER_CLIENTS[request.param][0]:
        pytest.skip("go-redis needs Go 1.21 or later")
    return CLUSTER_CLIENTS[request.param]


def two_groups(etcd, start_node, **settings):
    """The first has all slots."""
    cluster = Cluster(etcd, start_node, **settings)
    return cluster, cluster.add("single", "wide"), cluster.add("wide", "single")


def under_load(program, seed, disturb):
    """Returns the errors for each kind of work that had any."""
    command = [*program, "load", str(RECOVERY_SECONDS)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with background(command, env=environment(seed), **pipes) as process:
        assert process.stdout.readline() == b"ready\n"
        time.sleep(0.5)
        disturb()
        report = json.loads(process.communicate(timeout=2 * RECOVERY_SECONDS)[0])
    print(report)
    assert not any(seen["stuck"] for seen in report.values())
    return {kind: seen["errors"] for kind, seen in report.items() if seen["errors"]}


@from_the_script
@pytest.mark.parametrize("password", ["", "open sesame"])
def test_a_cluster_client_starts_from_any_node(etcd, start_node, cluster_client, password_file, password):
    def start(*layout, **options):
        node = start_node(*layout, **options)
        node.native = lambda _="": NativeClient(node, password.encode())
        return node

    cluster, first, second = two_groups(etcd, start, PasswordFile=password_file if password else None)
    run(*cluster_client, "commands", env=environment(second[0], password))
    cluster.move(first[0], 1, UPPER)
    run(*cluster_client, "commands", env=environment(first[1], password))


@from_the_script
def test_a_cluster_client_sees_no_error_while_slots_move(etcd, start_node, cluster_client):
    cluster, first, second = two_groups(etcd, start_node)

    def move_there_and_back():
        for source, target in [(first[0], 1), (second[0], 0)] * 3:
            cluster.move(source, target, UPPER)
            time.sleep(0.3)

    assert under_load(cluster_client, second[1], move_there_and_back) == {}


@from_the_script
@pytest.mark.parametrize("is_killed", [False, True])
def test_a_cluster_client_finds_a_new_primary(etcd, start_node, cluster_client, is_killed):
    cluster, first, (old, _) = two_groups(etcd, start_node, FailoverTimeout=BRISK)
    cluster.move(first[0], 1, UPPER)
    under_load(cluster_client, first[1], old.kill if is_killed else lambda: old.baton("cluster", "switchover"))


@from_the_script
def test_bullmq_on_a_cluster(etcd, start_node):
    cluster, first, _ = two_groups(etcd, start_node)
    cluster.move(first[0], 1, UPPER)
    run("node", APPLICATIONS / "bullmq_app.cjs", "cluster", env=environment(first[1]))

"""Programs on popular libraries, which know nothing of baton. Each of applications/ checks its own results.

BullMQ needs Node.js, so it runs only from scripts/check-applications.sh.
"""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import redis
import rq

from harness import run, wait_until

HERE = Path(__file__).parent
APPLICATIONS = HERE / "applications"
BULLMQ_MODULES = os.environ.get("BATON_BULLMQ_MODULES")


@pytest.fixture(params=["single", "wide"])
def node(request, start_node):
    return start_node(request.param, Durability="commit")


def environment(node):
    paths = {"PYTHONPATH": f"{HERE}:{APPLICATIONS}", "NODE_PATH": BULLMQ_MODULES or ""}
    return {**os.environ, **paths, "BATON_PORT": str(node.port)}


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


@pytest.mark.skipif(not BULLMQ_MODULES, reason="scripts/check-applications.sh runs this")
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

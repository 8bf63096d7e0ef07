"""RQ's client. Its jobs are functions of the standard library, so that any worker has them."""

import os
from datetime import timedelta

from redis import Redis
from rq import Queue, Retry, Worker
from rq.command import send_shutdown_command

from harness import wait_until

connection = Redis("127.0.0.1", int(os.environ["BATON_PORT"]))
queue = Queue(connection=connection)

squares = [queue.enqueue("operator.mul", i, i) for i in range(10)]
dependent = queue.enqueue("operator.add", 1, 2, depends_on=squares)
scheduled = queue.enqueue_in(timedelta(seconds=0), "operator.neg", 7)
failing = queue.enqueue("operator.truediv", 1, 0, retry=Retry(max=2))

wait_until(lambda: dependent.is_finished and scheduled.is_finished and failing.is_failed, "the jobs")
assert [job.return_value() for job in [*squares, dependent, scheduled]] == [*(i * i for i in range(10)), 3, -7]
assert "ZeroDivisionError" in failing.latest_result().exc_string
assert (queue.failed_job_registry.get_job_ids(), queue.finished_job_registry.count) == ([failing.id], 12)

(worker,) = Worker.all(connection)
assert worker.ip_address.startswith("127.0.0.1:")
send_shutdown_command(connection, worker.name)
wait_until(lambda: not Worker.all(connection), "the worker to sign off")

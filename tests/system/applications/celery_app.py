"""Celery, with the node as its broker and its result store. Run as a program, it is the client."""

import os

from celery import Celery, chain, chord

ADDRESS = f"redis://127.0.0.1:{os.environ['BATON_PORT']}"
PATIENCE_SECONDS = 50

app = Celery("celery_app", broker=f"{ADDRESS}/0", backend=f"{ADDRESS}/1")
app.conf.update(task_acks_late=True)


@app.task(name="add")
def add(a, b):
    return a + b


@app.task(name="total")
def total(numbers):
    return sum(numbers)


@app.task(name="second_time", bind=True)
def second_time(task):
    if task.request.retries == 0:
        raise task.retry(countdown=0.05)
    return task.request.retries


@app.task(name="fail")
def fail():
    raise ValueError("as planned")


def result_of(promise):
    return promise.get(timeout=PATIENCE_SECONDS, propagate=False)


if __name__ == "__main__":
    sums = [add.apply_async((i, i), priority=i % 10) for i in range(50)]
    assert [result_of(each) for each in sums] == [2 * i for i in range(50)]
    assert result_of(chain(add.s(1, 2), add.s(3), add.s(4))()) == 10
    assert result_of(chord(add.s(i, 1) for i in range(20))(total.s())) == 210
    assert result_of(second_time.delay()) == 1
    assert repr(result_of(fail.delay())) == "ValueError('as planned')"
    assert len(app.control.ping(timeout=PATIENCE_SECONDS, limit=1)) == 1

"""The ways to have another thread run a function. Its workers are older than the server."""

import queue
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

POOL = ThreadPoolExecutor(1)


def run(job, done):
    try:
        done.set_result(job())
    except Exception as error:
        done.set_exception(error)


def work(jobs):
    while True:
        run(*jobs.get())


def in_thread(job):
    threading.Thread(target=run, args=(job, done := Future())).start()
    return done.result()


def by_worker(jobs, job):
    jobs.put((job, done := Future()))
    return done.result()


def worker(jobs):
    threading.Thread(target=work, args=[jobs], daemon=True).start()
    return partial(by_worker, jobs)


WAYS = {
    "pool": lambda job: POOL.submit(job).result(),
    "thread": in_thread,
    "queue": worker(queue.Queue()),
    "simple": worker(queue.SimpleQueue()),
}

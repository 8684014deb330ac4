"""The main loop of a training process. It sends one byte when it is ready, then answers jobs."""

import gc
import os
import pickle
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import IO

from likewise_server.errors import Error
from likewise_server.runtime.processes import give_way
from likewise_server.service.admin.warmup import warm_up_the_rest


def serve(jobs: IO[bytes], answers: IO[bytes]) -> None:
    gc.freeze()  # so that the garbage collector skips the objects that imports made
    warm_up_the_rest()
    answers.write(b"!")
    answers.flush()

    def answer(job: bytes) -> None:
        answers.write(_pickled_result(job))
        answers.flush()

    # A lowered priority cannot be raised again. On Linux each thread has its own priority, so
    # background jobs get a separate thread.
    usual, at_low_priority = ThreadPoolExecutor(1), ThreadPoolExecutor(1, initializer=give_way)
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            job, is_background = pickle.load(jobs)
            (at_low_priority if is_background else usual).submit(answer, job)
    os._exit(0)  # the parent has gone, so a job that is under way is of no use


def _pickled_result(job: bytes) -> bytes:
    """Runs a job. Returns the pickled result, or an `Error`, or another exception's traceback."""
    try:
        task, given = pickle.loads(job)
        return pickle.dumps(task(given))
    except Error as error:  # such as a plug-in's failure
        return pickle.dumps(error)
    except BaseException:
        return pickle.dumps(traceback.format_exc())

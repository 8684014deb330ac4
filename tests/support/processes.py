"""Starts the command line in a process of its own, and tells when a process has ended."""

import os
import select
import sys
import time

import psutil

from support.waiting import eventually

# For a test that needs its own stdin, signals or imports. Others use the fixture `command`.
LIKEWISE = [sys.executable, "-m", "likewise_server"]


def children_of(server):
    return psutil.Process(server.process.pid).children()


def until_a_job_is_sent(*pids):
    """Waits until one of these halted trainers has input. Only Linux shows that."""
    if not psutil.LINUX:
        return time.sleep(0.5)

    def has_input(pid):
        with open(os.open(f"/proc/{pid}/fd/0", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
            (waiting := select.poll()).register(pipe, select.POLLIN)
            return waiting.poll(0)

    eventually(lambda: any(map(has_input, pids)))


def all_ended(processes):
    return all(map(_has_ended, processes))


def _has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True

"""Starts the command line in a process of its own, and tells when a process has ended."""

import sys

import psutil

# For a test that needs its own stdin, signals or imports. Others use the fixture `command`.
LIKEWISE = [sys.executable, "-m", "likewise_server"]


def children_of(server):
    return psutil.Process(server.process.pid).children()


def all_ended(processes):
    return all(map(_has_ended, processes))


def _has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True

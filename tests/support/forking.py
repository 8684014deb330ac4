"""Starts servers by forking a template: a process that has the imports and the kernels loaded.

That saves a second for each server. After the fork, the server runs `likewise serve` as usual.
"""

import gc
import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from likewise._server_process import ServerProcess

_MOST_REQUEST_BYTES = 1 << 17


def _read_at_start():
    """The part of the environment that a template has read before it forks."""
    return {k: v for k, v in os.environ.items() if k.startswith(("PYTHON", "NUMBA_"))}


class Template:
    """Its process starts with the first fork."""

    def __init__(self):
        self._settings, self._lock, self._process = _read_at_start(), threading.Lock(), None

    def can_fork(self):
        return sys.platform == "linux" and _read_at_start() == self._settings

    def fork(self, command, *, stderr, env, **_):
        """Stands in for `subprocess.Popen`, for a command `python -m likewise_server ...`."""
        (output, its_output), (news, its_news) = os.pipe(), os.pipe()
        request = json.dumps([command[3:], env, os.getcwd()]).encode()
        with self._lock:
            self._process = self._process or self._start()
            socket.send_fds(self._socket, [request], [its_output, stderr.fileno(), its_news])
        os.close(its_output)
        os.close(its_news)
        return _Forked(output, news)

    def close(self):
        if self._process:
            self._socket.close()
            self._process.communicate()

    def _start(self):
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        settings = {k: v for k, v in os.environ.items() if not k.startswith("LIKEWISE_")}
        with theirs:
            command = [sys.executable, "-P", Path(__file__)]
            # Python notes at its start whether stdout is a pipe, as a server's will be.
            return subprocess.Popen(command, stdin=theirs, stdout=subprocess.PIPE, env=settings)


class ForkedServer(ServerProcess):
    def __init__(self, template, *arguments):
        self._launch = template.fork
        super().__init__(*arguments)


class _Forked:
    """The part of `subprocess.Popen` that the tests use.

    The pipe `news` brings a line with the server's process id, and then one with its exit status.
    """

    def __init__(self, output, news):
        self.stdout, self._news = os.fdopen(output, "rb"), os.fdopen(news, "rb", buffering=0)
        self.pid, self.returncode = int(self._news.readline()), None
        self._reading = threading.Lock()

    def wait(self, timeout=None):
        with self._reading:
            if self.returncode is None:
                waiting = select.poll()
                waiting.register(self._news, select.POLLIN)
                if not waiting.poll(None if timeout is None else 1000 * timeout):
                    raise subprocess.TimeoutExpired("likewise serve", timeout)
                with self._news:
                    self.returncode = int(self._news.readline())
        return self.returncode

    def send_signal(self, number):
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _load():
    from likewise_server.runtime.processes import ONE_THREAD

    os.environ.update(ONE_THREAD | os.environ)
    from likewise_server.service.admin import warming, warmup

    for name in ("cli", "hosting.supervisor", "store.postgresql"):
        import_module(f"likewise_server.{name}")
    warming.compile_now(warmup.warm_up_search)
    warming.compile_now(warmup.warm_up_the_rest)
    gc.freeze()
    assert len(os.listdir("/proc/self/task")) == 1, "A fork would lose the other threads."


def _await_fork():
    """Forks for each request. Only in a server does it return, with the command's arguments."""
    requests = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that no child stays as a zombie
    while True:
        request, files, *_ = socket.recv_fds(requests, _MOST_REQUEST_BYTES, 3)
        if not request:
            os._exit(0)
        if not os.fork():
            requests.close()
            return _fork_and_report(json.loads(request), *files)
        for file in files:
            os.close(file)


def _fork_and_report(request, output, log, news):
    """Forks the server. The parent stays only to report the server's exit status."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if pid := os.fork():
        os.close(output)
        with suppress(BrokenPipeError):
            os.write(news, b"%d\n" % pid)
            os.write(news, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        os._exit(0)
    os.dup2(output, 1)
    os.dup2(log, 2)
    for file in (output, log, news):
        os.close(file)
    arguments, settings, folder = request
    os.environ.clear()
    os.environ.update(settings)
    os.chdir(folder)
    return arguments


if __name__ == "__main__":
    _load()
    sys.argv[1:] = _await_fork()
    import_module("likewise_server.cli").main()

"""A real PostgreSQL on loopback, for a test to stop, kill and start again."""

import itertools
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil
import psycopg

from support.processes import all_ended
from support.programs import program
from support.waiting import eventually

PASSWORD = "not-for-the-log"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


class Database:
    def __init__(self, initdb=None, *settings):
        initdb = initdb or program("postgresql", "/usr/lib/postgresql/*/bin/initdb", "initdb")
        self._settings = settings
        self._postgres, self._numbers = Path(initdb).with_name("postgres"), itertools.count()
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="likewise-")), free_port()
        self._as_user = []
        if os.geteuid() == 0:  # it refuses to run as root
            shutil.chown(self.folder, "nobody")
            # Popen's own `user` forks, and gRPC's handlers can crash the child.
            self._as_user = ["setpriv", "--reuid", "nobody"]
        options = ["--username=likewise", "--auth=trust", "--no-sync", "-E", "UTF8", "--locale=C"]
        self._run(initdb, "data", *options)
        self.start()

    def start(self, data="data"):
        options = ["-D", data, "-h", "127.0.0.1", "-p", str(self.port), "-k", "", *self._settings]
        self._data = data
        with (self.folder / "log").open("ab") as log:
            self._process = psutil.Popen(
                [*self._as_user, self._postgres, *options], stderr=log, cwd=self.folder
            )
        eventually(self._answers)

    def create(self, options=""):
        """The URL of a new, empty database."""
        name = f"cases{next(self._numbers)}"
        run_sql(self._url("postgres"), f"CREATE DATABASE {name} {options}")
        return self._url(name)

    def signal(self, action):
        """Does psutil's "suspend", "resume" or "kill" to all of its processes."""
        self._process.suspend()  # so that it starts no more
        processes = [*self._process.children(), self._process]
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                getattr(process, action)()
        return processes

    def kill(self):
        processes = self.signal("kill")
        self._process.wait()
        eventually(lambda: all_ended(processes))

    def copy(self, name):
        """Copies the files of a database that is not running, for `start(name)`."""
        self._run("cp", "-a", self._data, name)

    def close(self):
        if self._process.poll() is None:
            self.signal("resume")
            self._process.send_signal(3)  # SIGQUIT, after which it leaves no shared memory
            self._process.wait()
        shutil.rmtree(self.folder)

    def _run(self, *command):
        subprocess.run([*self._as_user, *command], check=True, capture_output=True, cwd=self.folder)

    def _url(self, name):
        return f"postgresql://likewise:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def _answers(self):
        assert self._process.poll() is None, (self.folder / "log").read_text()
        with suppress(psycopg.OperationalError):
            return run_sql(self._url("postgres"), "SELECT 1")


@contextmanager
def pgbouncer(url, **settings):
    """A real PgBouncer before the database. Gives the URL that leads through it."""
    executable, port = program("pgbouncer", "pgbouncer", "/usr/sbin/pgbouncer"), free_port()
    place, _, name = url.rpartition("@")[2].partition("/")
    settings |= {"listen_addr": "127.0.0.1", "listen_port": port, "unix_socket_dir": ""}
    lines = [
        f"[databases]\n{name} = host=127.0.0.1 port={place.partition(':')[2]} user=likewise",
        "[pgbouncer]\nauth_type = any",
        *(f"{key} = {value}" for key, value in settings.items()),
    ]
    with tempfile.NamedTemporaryFile("w") as file:
        print(*lines, sep="\n", file=file, flush=True)
        os.chmod(file.name, 0o644)
        as_user = ["--user", "nobody"] * (os.geteuid() == 0)  # it refuses to run as root
        with subprocess.Popen([executable, "--quiet", *as_user, file.name]) as process:
            try:
                eventually(lambda: _listens(port))
                yield url.replace(place, f"127.0.0.1:{port}")
            finally:
                process.kill()


def _listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def run_sql(store, statement):
    """`store` is a database's URL, or a data folder."""
    if isinstance(store, Path):
        with closing(sqlite3.connect(store / "likewise.db")) as db:
            return db.execute(statement).fetchall()
    with psycopg.connect(store, autocommit=True, options="-c search_path=likewise") as db:
        rows = db.execute(statement)
        return rows.fetchall() if rows.description else []


@contextmanager
def write_lock_held(store):
    """As by a worker or a replica that is frozen in mid-write."""
    if isinstance(store, Path):
        db, locking = sqlite3.connect(store / "likewise.db"), "BEGIN IMMEDIATE"
    else:
        db, locking = psycopg.connect(store), "SELECT 1 FROM likewise.head FOR UPDATE"
    with closing(db):
        db.execute(locking)
        yield

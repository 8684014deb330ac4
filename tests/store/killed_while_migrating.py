"""Runs the command line, and sends itself SIGKILL so many statements after it sets the version.

Usage: killed_while_migrating.py STATEMENTS serve ...
"""

import os
import re
import signal
import sqlite3
import sys
from functools import partial

import psycopg

from likewise_server.cli import main


def killing(execute, statements):
    since = []

    def execute_and_count(connection, statement, *arguments, **options):
        result = execute(connection, statement, *arguments, **options)
        if since or re.match(r"PRAGMA user_version =|UPDATE head SET format", statement):
            since.append(statement)
        if len(since) > statements:
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    return execute_and_count


if __name__ == "__main__":
    statements = int(sys.argv.pop(1))

    class Connection(sqlite3.Connection):
        execute = killing(sqlite3.Connection.execute, statements)

    sqlite3.connect = partial(sqlite3.connect, factory=Connection)
    psycopg.Connection.execute = killing(psycopg.Connection.execute, statements)
    main()

"""Takes a lock, begins a write, and sends itself SIGSTOP.

Usage: frozen_replica.py URL idle|sending FROZEN_SECONDS
"""

import os
import signal
import sys

from likewise_server.store.log import Record, Stream
from likewise_server.store.postgresql import PostgresStore

if __name__ == "__main__":
    store = PostgresStore(sys.argv[1], frozen_seconds=int(sys.argv[3]))
    with store.lock("training"), store.writing() as tables:
        tables.append([Record(Stream("frozen"), "write")])
        if sys.argv[2] == "sending":  # a statement, but not the message that ends it
            connection = tables.db.raw.pgconn
            connection.enter_pipeline_mode()
            connection.send_query_params(b"SELECT 1", None)
            connection.send_flush_request()
            connection.flush()
        os.kill(os.getpid(), signal.SIGSTOP)

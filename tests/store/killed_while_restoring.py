"""Runs the command line, and sends itself SIGKILL just before a function is called.

Usage: killed_while_restoring.py MODULE.FUNCTION restore ...
"""

import os
import pkgutil
import signal
import sys

from likewise_server.cli import main

if __name__ == "__main__":
    owner, _, function = sys.argv.pop(1).rpartition(".")
    setattr(
        pkgutil.resolve_name(owner), function, lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)
    )
    main()

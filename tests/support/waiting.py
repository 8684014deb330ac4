"""Waits for what happens in another thread or process."""

import time


def eventually(find, seconds=60):
    """The first true result of `find`."""
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline, f"It did not happen within {seconds} s."
        time.sleep(0.02)
    return found

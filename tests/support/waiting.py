"""Waits for what happens in another thread or process."""

import time


def eventually(find, seconds=60):
    """The first true result of `find`."""
    deadline, pause = time.monotonic() + seconds, 0.01
    while not (found := find()):
        assert time.monotonic() < deadline, f"It did not happen within {seconds} s."
        time.sleep(pause := min(pause * 1.3, 0.1))  # so that a long wait leaves the cores free
    return found

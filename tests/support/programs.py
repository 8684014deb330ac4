"""Finds the programs that some tests need beside Python."""

import os
import shutil
from glob import glob

import pytest


def program(package, *places):
    """The first of the names or path patterns that exists. CI does not skip for want of it."""
    for place in places:
        if found := shutil.which(max(glob(place), default=place)):
            return found
    reason = f"It needs {package}. On Debian: apt-get install {package}"
    return pytest.fail(reason) if os.environ.get("NO_SKIPS") else pytest.skip(reason)

"""Checks that the SDK, installed alone, is typed and works without the server's libraries."""

from importlib.resources import files
from importlib.util import find_spec

import likewise

for module in ("likewise_server", "numpy", "numba", "faiss"):
    assert find_spec(module) is None, f"{module} came with the SDK"
assert (files("likewise") / "py.typed").is_file()
likewise.connect().close()

try:
    with likewise.testing.server():
        raise AssertionError("A server started without being installed.")
except likewise.FailedPrecondition as error:
    assert "only its SDK is installed" in str(error), error
for extra in ("dask", "sklearn"):
    try:
        raise AssertionError(f"{getattr(likewise, extra)} was imported without its libraries.")
    except ImportError as error:
        assert f"[{extra}]" in str(error), error
print("The SDK stands alone.")

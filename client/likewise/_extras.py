"""Says what to install, for the modules that need more than the SDK."""

from importlib.util import find_spec


def require(extra: str, *modules: str) -> None:
    if lacking := [name for name in ("likewise_server", *modules) if find_spec(name) is None]:
        whole = ", in place of likewise-client" if "likewise_server" in lacking else ""
        raise ImportError(
            f"likewise.{extra} needs {' and '.join(lacking)}. Install Likewise with its extra "
            f"{extra}{whole}: pip install '/path/to/the/clone[{extra}]'"
        )

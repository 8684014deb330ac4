"""`likewise mcp`."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from likewise_server.cli import embedding, options
from likewise_server.cli.connection import connected, sdk_errors
from likewise_server.cli.files import case_files
from likewise_server.cli.options import option
from likewise_server.cli.terminal.output import note
from likewise_server.errors import FailedPrecondition, InvalidArgument, show

if TYPE_CHECKING:
    from mcp.server.lowlevel import Server

    import likewise

_ATTRIBUTES = {"problem": "text", "solution": "text"}
_NEW_MEMORY = {"attributes": _ATTRIBUTES, "solution": "solution", "extensible": True}


def mcp(
    name: options.CaseBaseName,
    data: Annotated[
        Path | None, option("--data FOLDER", "Keep the cases there, with no server.")
    ] = None,
    schema: Annotated[
        Path | None, option("--schema FILE", "The schema, if the case base is new.")
    ] = None,
    embed: options.Embed = None,
    embed_model: options.EmbedModel = options.DEFAULT_EMBED_MODEL,
    max_novelty: Annotated[
        float, option("--max-novelty SHARE", "Drop poor matches, unless a call says otherwise.")
    ] = 1.0,
    allow_delete: Annotated[bool, option("--allow-delete", "Offer the tool delete.")] = False,
    source: Annotated[str, option("--source NAME", "Who the outcomes are from.")] = "mcp",
    http: Annotated[
        int | None, option("--http PORT", "Use Streamable HTTP on 127.0.0.1, and not stdio.")
    ] = None,
    profile: options.Profile = None,
    server: options.Server = options.DEFAULT_SERVER,
) -> None:
    """Give an agent a memory, as tools of the Model Context Protocol.

    It creates the case base if there is none. For example: likewise mcp memory --data ./memory
    """
    if find_spec("mcp") is None:
        raise FailedPrecondition(
            "likewise mcp needs the extra mcp: pip install '/path/to/the/clone[mcp]'"
        )
    if not 0 <= max_novelty <= 1:
        raise InvalidArgument(f"--max-novelty is {max_novelty}, but it must be from 0 to 1.")
    if not 0 <= (http or 0) <= 65535:
        raise InvalidArgument(f"--http is {http}, but a port is from 0 to 65535.")
    from likewise_server.cli.agents.tools import Memory, server_for

    given = case_files.given_schema(schema) if schema else {**_NEW_MEMORY}
    with _client(data, server) as client:
        if schema and name in client:
            note(f"Note: {show(name)} exists and keeps its own schema, so --schema is not used.")
        if not schema and name not in client and {*(embed or ())} - {"problem"}:
            raise InvalidArgument("A new memory can --embed problem. For others, give a --schema.")
        cases = _opened_or_created(client, name, given, embed or [], embed_model)
        memory = Memory(cases.profile(profile) if profile else cases, source, max_novelty)
        tools = server_for(memory, may_delete=allow_delete)
        with suppress(KeyboardInterrupt):
            _over_stdio(tools) if http is None else _over_http(tools, http)


@contextmanager
def _client(data: Path | None, server: str) -> Iterator["likewise.Client"]:
    import likewise

    with sdk_errors(), likewise.open(data) if data else connected(server) as client:
        yield client


def _opened_or_created(
    client: "likewise.Client", name: str, schema: dict[str, Any], embed: list[str], model: str
) -> "likewise.CaseBase":
    import likewise

    if name not in client:
        with suppress(likewise.AlreadyExists):  # Another agent was just quicker.
            return client.create(name, schema=embedding.with_measures(schema, embed, model))
    if embed:
        embedding.add_to(client[name], embed, model)
    return client[name]


def _over_stdio(tools: "Server[Any]") -> None:
    import anyio
    from mcp.server.stdio import stdio_server

    async def run() -> None:
        async with stdio_server() as (incoming, outgoing):
            await tools.run(incoming, outgoing, tools.create_initialization_options())

    anyio.run(run)


def _over_http(tools: "Server[Any]", port: int) -> None:
    """The MCP library refuses a request whose Host or Origin is not this machine."""
    import uvicorn

    app = tools.streamable_http_app(host="127.0.0.1", stateless_http=True, json_response=True)
    with socket.create_server(("127.0.0.1", port)) as listening:
        note(f"Serving MCP at http://127.0.0.1:{listening.getsockname()[1]}/mcp")
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listening])

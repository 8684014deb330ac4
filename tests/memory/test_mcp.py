"""`likewise mcp`, through the protocol's official client."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import anyio
import jsonschema
from mcp import Client, StdioServerParameters

LIKEWISE = str(Path(sys.executable).with_name("likewise"))
PAGE = Path(__file__).parents[2] / "README.md"
JAM = {"problem": "The printer on floor 2 is jammed", "solution": "Open tray B, and pull."}


def session(server, steps):
    async def run():
        async with Client(server) as client:
            return await steps(client)

    return anyio.run(run)


async def result(client, tool, **arguments):
    called = await client.call_tool(tool, arguments)
    assert not called.is_error, called.content
    assert json.loads(called.content[0].text) == called.structured_content
    return called.structured_content


async def refusal(client, tool, **arguments):
    called = await client.call_tool(tool, arguments)
    assert called.is_error
    return called.content[0].text


def test_the_manuals_configuration_gives_an_agent_a_memory_that_lasts(tmp_path):
    written = re.search(r"```json\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)[1]
    (given,) = json.loads(written)["mcpServers"].values()
    assert Path(given["command"]).name == "likewise"
    arguments = [str(tmp_path / "new") if each[0] == "/" else each for each in given["args"]]
    server = StdioServerParameters(command=LIKEWISE, args=arguments, env=dict(os.environ))
    query = {"problem": "printer jammed"}

    async def first(client):
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        reads = {name: tool.annotations.read_only_hint for name, tool in tools.items()}
        assert reads == {"retrieve": 1, "predict": 1, "retain": 0, "report_outcome": 0}
        jsonschema.validate({"case": JAM}, tools["retain"].input_schema)
        assert (await result(client, "retrieve", query=query))["hits"] == []
        assert (await result(client, "predict", query=query))["value"] is None
        kept = (await result(client, "retain", case=JAM))["id"]
        assert (await result(client, "retain", case=JAM))["id"] is None
        assert "solution" in await refusal(client, "retain", case=query)
        assert "Did you mean" in await refusal(client, "retrieve", querry=query)
        assert "problem (text)" in await refusal(client, "retrieve", query="printer")
        assert "problem (text)" in await refusal(client, "retrieve", query={"problme": "printer"})
        assert "retain" in await refusal(client, "delete", ids=[kept])
        return kept

    async def later(client):
        (hit,) = (await result(client, "retrieve", query=query))["hits"]
        assert (hit["id"], hit["case"]) == (kept, JAM)
        assert (await result(client, "predict", query=query))["value"] == JAM["solution"]
        unknown = await result(client, "retrieve", query={"problem": "VPN down"})
        assert "new problem" in unknown["note"]
        for _ in range(9):
            await result(client, "report_outcome", query=query, id=kept, helped=False)
        found = await result(client, "retrieve", query=query)
        assert found["hits"][0]["outcomes"] == "helped 0 of 9"

    kept = session(server, first)
    session(server, later)


def test_a_servers_case_base_is_offered_over_http_with_its_own_schema(cars, client):
    async def steps(agent):
        tools = {tool.name: tool for tool in (await agent.list_tools()).tools}
        offered = tools["retrieve"].input_schema["properties"]["query"]["properties"]
        assert offered["year"] == {"type": "number"}
        assert "repair" not in offered
        assert tools["delete"].annotations.destructive_hint
        hits = (await result(agent, "retrieve", query={"year": 2015}, k=2))["hits"]
        assert [hit["id"] for hit in hits] == [hit.id for hit in cars.retrieve({"year": 2015}, 2)]
        assert await result(agent, "delete", ids=[hits[0]["id"]]) == {"deleted": 1}

    line = [LIKEWISE, "mcp", cars.name, "--server", client.address, "--http=0", "--allow-delete"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as process:
        try:
            session(re.search(r"http://127\.0\.0\.1:\d+/mcp", process.stderr.readline())[0], steps)
        finally:
            process.terminate()
    assert cars.count() == 3

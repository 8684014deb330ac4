"""The tools, and the MCP server that offers them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from anyio.to_thread import run_sync
from mcp import types
from mcp.server.lowlevel import Server
from pydantic import BaseModel, ValidationError

import likewise
from likewise_server.cli.agents import calls
from likewise_server.errors import listing, show, suggest

_INSTRUCTIONS = (
    "A memory of solved problems. Call retrieve before you work on a problem. After you have tried "
    "a case, call report_outcome. When you have solved a problem in a new way, call retain."
)
_NO_MATCH = "No stored case is a close match, so this is probably a new problem."
_TOO_FEW = "The memory has too few cases to judge a match, so check that the problem is the same."
_NOVEL, _COVERAGE, _FEWEST_TO_JUDGE = 0.9, 0.9, 50
_LONGEST_TEXT, _LONGEST_LIST, _CITED = 500, 20, 3


@dataclass(frozen=True)
class Memory:
    """Each public method is a tool. An agent reads its docstring."""

    cases: likewise.CaseBase
    source: str
    max_novelty: float

    def retrieve(self, asked: calls.Retrieve) -> calls.Retrieved:
        """Finds the stored cases that are most similar to a problem, with their solutions."""
        info, found = self.cases.info(), self._found(asked)
        hits = [
            calls.Hit(
                id=hit.id,
                distance=round(hit.distance, 4),
                novelty=hit.novelty and round(hit.novelty, 3),
                case={
                    name: value
                    if asked.whole or name == info.schema.get("solution")
                    else _short(value)
                    for name, value in hit.case.items()
                    if value is not None and name != info.id_column
                },
                outcomes=_outcomes_of(hit),
            )
            for hit in found
        ]
        return calls.Retrieved(hits=hits, note=self._doubt(found, asked.where))

    def predict(self, asked: calls.Predict) -> calls.Predicted:
        """Suggests one solution for a problem, from the most similar solved cases."""
        nearest = self._found(calls.Retrieve(query=asked.query, where=asked.where, k=1))
        if not nearest:
            return calls.Predicted(value=None, cases=[], note=_NO_MATCH)
        found = self.cases.predict(asked.query, where=asked.where, coverage=_COVERAGE)
        solution, is_vote = self.cases.schema()["solution"], bool(found.shares)
        behind = (h for h in found.hits if not is_vote or h.case.get(solution) == found.value)
        counting = sorted((hit for hit in behind if hit.weight), key=lambda hit: -(hit.weight or 0))
        # Prose has no candidates worth reading, since nearly every solution is unique.
        candidates = found.candidates if len(found.candidates or ()) <= _CITED else None
        return calls.Predicted(
            value=found.value,
            interval=found.interval and [*found.interval],
            candidates=candidates,
            novelty=nearest[0].novelty and round(nearest[0].novelty, 3),
            cases=[hit.id for hit in counting[:_CITED]],
            note=self._doubt(nearest, asked.where),
        )

    def retain(self, asked: calls.Retain) -> calls.Retained:
        """Stores a solved problem, unless the memory has it already. It replaces nothing."""
        solution = self.cases.schema().get("solution")
        if solution and asked.case.get(solution) in (None, ""):
            raise likewise.InvalidArgument(f"The case needs a value for {show(solution)}.")
        kept = self.cases.retain(asked.case, asked.unless_within, where=asked.where)
        note = None if kept else "Not stored: a case that near has the same solution."
        return calls.Retained(id=kept, note=note)

    def report_outcome(self, asked: calls.ReportOutcome) -> calls.Reported:
        """Says whether a retrieved case helped. Cases that do not help move down."""
        outcome = likewise.Outcome(asked.query, asked.id, asked.helped)
        return calls.Reported(stored=all(self.cases.feedback([outcome], self.source)))

    def delete(self, asked: calls.Delete) -> calls.Deleted:
        """Deletes cases for good."""
        return calls.Deleted(deleted=self.cases.delete(asked.ids))

    def _found(self, asked: calls.Retrieve) -> list[likewise.Hit]:
        most: float | None = self.max_novelty if asked.max_novelty is None else asked.max_novelty
        if most == 1 and self.cases.count() and self.cases.model().kind == "pairwise":
            most = None  # Such a model has no distances to judge by.
        query, where = asked.query, asked.where
        return self.cases.retrieve(query, asked.k, where=where, max_novelty=most, explain=True)

    def _doubt(self, hits: list[likewise.Hit], where: dict[str, Any] | None) -> str | None:
        if not hits or (hits[0].novelty or 0) > _NOVEL:
            return _NO_MATCH
        is_sure = hits[0].distance == 0 or self.cases.count(where=where) >= _FEWEST_TO_JUDGE
        return None if is_sure else _TOO_FEW


def _outcomes_of(hit: likewise.Hit) -> str | None:
    penalties = (each for each in hit.explanation or () if each.measure == "$outcomes")
    return next((each.case_value for each in penalties), None)


class _Tool(NamedTuple):
    call: Callable[[Any], BaseModel]
    annotations: types.ToolAnnotations

    @property
    def arguments(self) -> type[calls.Arguments]:
        return self.call.__annotations__["asked"]  # type: ignore[no-any-return]


def server_for(memory: Memory, *, may_delete: bool) -> Server[Any]:
    def hints(
        *, reads: bool = False, destroys: bool = False, repeats: bool = True
    ) -> types.ToolAnnotations:
        return types.ToolAnnotations(
            read_only_hint=reads,
            destructive_hint=destroys,
            idempotent_hint=repeats,
            open_world_hint=False,
        )

    tools = {
        "retrieve": _Tool(memory.retrieve, hints(reads=True)),
        "predict": _Tool(memory.predict, hints(reads=True)),
        "retain": _Tool(memory.retain, hints(repeats=False)),
        "report_outcome": _Tool(memory.report_outcome, hints(repeats=False)),
    }
    if may_delete:
        tools["delete"] = _Tool(memory.delete, hints(destroys=True))

    async def list_tools(*_: object) -> types.ListToolsResult:
        info = await run_sync(memory.cases.info)
        listed = [
            types.Tool(
                name=name,
                description=tool.call.__doc__,
                input_schema=calls.input_schema(tool.arguments, info.schema, info.id_column),
                output_schema=tool.call.__annotations__["return"].model_json_schema(),
                annotations=tool.annotations,
            )
            for name, tool in tools.items()
        ]
        return types.ListToolsResult(tools=listed)

    async def call_tool(_: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        if (tool := tools.get(params.name)) is None:
            return _failure(f"There is no such tool. The tools are {listing(tools)}.")
        return await run_sync(_called, tool, params.arguments or {}, memory.cases)

    return Server(
        "likewise",
        version=likewise.__version__,
        instructions=_INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def _called(
    tool: _Tool, arguments: dict[str, Any], cases: likewise.CaseBase
) -> types.CallToolResult:
    try:
        result = tool.call(tool.arguments.model_validate(arguments))
    except ValidationError as error:
        return _failure(_correction(error, [*tool.arguments.model_fields]), cases)
    except likewise.InvalidArgument as error:
        return _failure(str(error), cases)
    except likewise.Error as error:
        return _failure(str(error))
    return types.CallToolResult(
        content=[types.TextContent(text=result.model_dump_json(exclude_defaults=True))],
        structured_content=result.model_dump(mode="json", exclude_defaults=True),
    )


def _correction(error: ValidationError, names: list[str]) -> str:
    faults = []
    for each in error.errors():
        name = str(each["loc"][0])
        hint = suggest(name, names) if each["type"] == "extra_forbidden" else ""
        faults.append(f"{name}: {each['msg']}.{hint}")
    return f"{' '.join(faults)} The arguments are {listing(names)}."


def _failure(message: str, cases: likewise.CaseBase | None = None) -> types.CallToolResult:
    """With `cases`, it names their attributes, since the agent's list of tools may be old."""
    with suppress(likewise.Error):
        if cases is not None and (attributes := cases.schema().get("attributes")):
            typed = ", ".join(f"{name} ({kind})" for name, kind in attributes.items())
            message += f" A query or a case is an object with any of: {typed}."
    return types.CallToolResult(content=[types.TextContent(text=message)], is_error=True)


def _short(value: Any) -> Any:
    if isinstance(value, str) and len(value) > _LONGEST_TEXT:
        return f"{value[:_LONGEST_TEXT]}…"
    return (
        [*value[:_LONGEST_LIST], "…"]
        if isinstance(value, list) and len(value) > _LONGEST_LIST
        else value
    )

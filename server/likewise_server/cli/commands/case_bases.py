"""`likewise list`, `likewise ignore` and `likewise drop`."""

from dataclasses import asdict
from typing import Annotated

from likewise_server.cli import options
from likewise_server.cli.connection import connected
from likewise_server.cli.terminal.output import (
    command_line,
    confirm,
    progress,
    say,
    say_json,
    say_outcome,
    say_table,
)
from likewise_server.errors import InvalidArgument, listing, show
from likewise_server.files import names
from likewise_server.reports.formatting import counted


def list_case_bases(
    server: options.Server = options.DEFAULT_SERVER, as_json: options.Json = False
) -> None:
    """List the case bases."""
    with connected(server) as client:
        described = [client[name].info() for name in client.list()]
    if as_json:
        say_json([asdict(info) for info in described])
    elif not described:
        say(f"No case bases yet. Add one with: {command_line('import', 'my.csv', server=server)}")
    else:
        rows = []
        for info in described:
            counts = info.case_count, len(info.schema.get("attributes", {})), info.answer_count
            rows.append([info.name, *(f"{n:,}" for n in counts), str(info.model_version or "-")])
        say_table(["name", "cases", "attributes", "answers", "model"], rows)
        for info in described:
            for measure, each in info.embeddings.items():
                if each.done < each.total:
                    done = f"{each.done:,} of {each.total:,} texts"
                    say(f"{show(info.name)} has embedded {done} for {show(measure)}.")


def ignore(
    name: options.CaseBaseName,
    attributes: Annotated[list[str], options.argument("ATTRIBUTE...", "Those not to compare.")],
    server: options.Server = options.DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """Stop comparing some attributes, such as one that gives the solution away."""
    with connected(server) as client:
        cases = client[name]
        schema, live = cases.schema(), cases.model()
        attributes = [names.match(each, schema["attributes"]) for each in attributes]
        if (solution := schema.get("solution")) in attributes:
            raise InvalidArgument(f"{show(solution)} is the solution, which is never compared.")
        before = schema.get("ignore", [])
        ignored = [*dict.fromkeys([*before, *attributes])]
        cases.update_schema({"ignore": ignored}, expected={"ignore": before} if before else None)
        done = f"{show(name)} no longer compares {listing(attributes)}, but keeps the values."
        # The server would train by itself, but an evaluation right now would score a stopgap.
        if live.solved_count and not live.pinned:
            with progress("Learning"):
                done += f" Model {cases.train().version} has learned without them."
    say_outcome(as_json, {"ignore": ignored}, done)


def drop(
    name: options.CaseBaseName,
    yes: options.Yes = False,
    server: options.Server = options.DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """Delete a case base with its cases, feedback and models."""
    with connected(server) as client:
        if not yes:
            info = client[name].info()
            cases = counted(info.case_count, "case")
            feedback = counted(info.feedback_count, "feedback item")
            confirm(f"Delete {show(name)}, with {cases} and {feedback}?")
        client.drop(name)
    say_outcome(as_json, {"dropped": name}, f"Dropped {show(name)}.")

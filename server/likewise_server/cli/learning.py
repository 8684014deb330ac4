"""`--learn`: trains on the solved cases, and says how much that helped."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from likewise_server.cli.terminal import evaluations
from likewise_server.cli.terminal.output import command_line, progress, wrapped
from likewise_server.errors import Error, FailedPrecondition, InvalidArgument, show

if TYPE_CHECKING:
    import likewise

LEARNER = "solutions"


def solution_of_new(schema: Mapping[str, Any]) -> str:
    """Returns the solution attribute of a new case base's schema, or refuses a schema without one.

    This is checked before the import, so that no case base is created that --learn cannot use.
    """
    if not schema.get("solution"):
        raise InvalidArgument(
            "--learn needs a solution: name the column to predict with --solution COLUMN."
        )
    return str(schema["solution"])


def solution_of_stored(name: str, solution: str | None) -> str:
    if solution is None:
        raise FailedPrecondition(
            f"--learn needs a solution, but case base {show(name)} exists and has none. Make "
            "another from the file, with --solution COLUMN and a new --name."
        )
    return solution


def train_command(name: str, server: str) -> str:
    return command_line("train", name, "--learner", LEARNER, server=server)


def hint(name: str, solution: str, server: str) -> str:
    return (
        f"To learn to predict {show(solution)}, add --learn or run: {train_command(name, server)}"
    )


def learn(
    cases: "likewise.CaseBase",
    solution: str,
    server: str,
    tell: Callable[[str], None],
    *,
    anew: bool = False,
) -> "likewise.Report | None":
    """Trains on the solved cases, prints the result with `tell`, and returns the report.

    A pinned model is left alone. A live model that was already learned from solutions is kept too,
    unless `anew` is set.
    """
    import likewise

    def tell_wrapped(text: str) -> None:
        for line in wrapped(text):
            tell(line)

    try:
        live = cases.model()
        if live.pinned:
            tell(f"Model {live.version} of {show(cases.name)} is pinned, so it stays.")
            tell(f"To learn all the same, run: {train_command(cases.name, server)}")
            return None
        if anew or live.learner != LEARNER:
            tell(f"Learning to predict {show(solution)} from the cases of {show(cases.name)}...")
            with progress("Learning"):
                live = cases.train(LEARNER)
            tell_wrapped(f"Model {live.version} is live. {live.reason}")
        else:
            tell_wrapped(f"Model {live.version} of {show(cases.name)} stays live. {live.reason}")
        with progress("Evaluating"):
            report = cases.evaluate()
    except (Error, likewise.FailedPrecondition) as error:
        # The import has succeeded, so a failure to learn is only reported.
        tell_wrapped(str(error))
        return None
    for line in evaluations.error_lines(report, solution, cases.name, server):
        tell(line)
    return report

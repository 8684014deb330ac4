"""`likewise teach`."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from likewise_server.cli import options, terms
from likewise_server.cli.connection import opened
from likewise_server.cli.options import option
from likewise_server.cli.terminal import keys, questions
from likewise_server.cli.terminal.output import command_line, new_screen, say, say_json
from likewise_server.reports.formatting import counted

if TYPE_CHECKING:
    import likewise


def teach(
    name: options.CaseBaseName,
    where: options.Where = None,
    source: Annotated[
        str | None, option("--source NAME", "Who answers; stored with each answer.")
    ] = None,
    profile: options.Profile = None,
    server: options.Server = options.DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """Answer the questions that teach the most, with one key each.

    The keys: l left, r right, s about the same, k skip, u undo, m more attributes, q quit.
    """
    with opened(server, name, profile) as cases:
        info = cases.info()
        types = info.schema.get("attributes", {})
        session = _Session(cases, terms.parse_filter(where, types), source)
        attributes = [attribute for attribute in types if attribute != info.id_column]
        with keys.keyboard() as actions, suppress(KeyboardInterrupt):
            _converse(session, actions, attributes, as_json=as_json)
        pinned = cases.model().pinned
    if as_json:
        say_json({"ids": [item for item, _ in session.answered], "pinned": pinned})
        return
    say()
    if session.question is None:
        say("No new question is left.")
    say(f"Stored {counted(len(session.answered), 'answer')}.")
    target = [name, "--profile", profile] if profile else [name]
    if pinned:
        train = command_line("train", *target, server=server)
        say(f"The live model is pinned, so nothing changes until you run: {train}")
    else:
        say(f"See whether it helped with: {command_line('evaluate', *target, server=server)}")


class _Session:
    """The state of `teach`: the current question, and the stored answers that can be undone."""

    def __init__(
        self, cases: "likewise.CaseBase", where: dict[str, Any] | None, source: str | None
    ) -> None:
        self._cases, self._where, self._source = cases, where, source
        self.answered: list[tuple[int, likewise.Question]] = []
        self.question: likewise.Question | None = cases.ask(where)

    def store(self, question: "likewise.Question", answer: "likewise.Triplet") -> None:
        import likewise

        [item] = self._cases.feedback(answer, self._source)
        self.answered.append((item, question))
        try:
            self.question = self._cases.ask(self._where)
        except likewise.FailedPrecondition:
            self.question = None

    def undo(self) -> None:
        item, question = self.answered[-1]
        self._cases.delete_feedback([item])
        self.answered.pop()
        self.question = question


def _converse(
    session: _Session, actions: Iterator[keys.Action], attributes: list[str], *, as_json: bool
) -> None:
    page, remark = 0, ""
    while question := session.question:
        if as_json:
            say_json(asdict(question))
        else:
            new_screen()
            before = session.answered[-1][1].weights if session.answered else None
            questions.say_question(question, attributes, before, page, remark)
        action: keys.Action = next(actions, "quit")
        match action:
            case "quit":
                return
            case "more":
                page += 1
            case "undo" if not session.answered:
                remark = "(Nothing to undo.)"
            case "undo":
                session.undo()
                page, remark = 0, "(Your answer is undone.)"
            case "left" | "right" | "same" | "skip":
                session.store(question, question.answer(action))
                page, remark = 0, f"(Your last answer: {action}.)"

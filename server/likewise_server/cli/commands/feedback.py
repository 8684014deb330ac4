"""`likewise feedback`."""

import re
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from likewise_server.cli import options
from likewise_server.cli.connection import opened
from likewise_server.cli.files import case_files, feedback_files
from likewise_server.cli.options import argument, option
from likewise_server.cli.terminal.output import (
    command_line,
    confirm_replacing,
    note,
    say,
    say_json,
    say_outcome,
    say_table,
)
from likewise_server.errors import InvalidArgument, listing, show, suggest
from likewise_server.files.settings import AUTOMATIC, Settings
from likewise_server.reports.formatting import brief, counted

if TYPE_CHECKING:
    import likewise
    from likewise._feedback import Item

_NOTES_SHOWN = 10


@options.reads_files
def feedback(
    name: options.CaseBaseName,
    arguments: Annotated[
        list[str] | None,
        argument(
            "FILE",
            "Triplets, picks, rankings, pairs and outcomes, in any format that `import` reads; "
            "or after --delete, items' ids.",
        ),
    ] = None,
    anchor: Annotated[
        list[str] | None, options.repeatable("--anchor ID", "The case to compare with. Repeatable.")
    ] = None,
    closer: Annotated[
        str | None, option("--closer ID", "The case that is more like the anchor.")
    ] = None,
    farther: Annotated[str | None, option("--farther ID", "The case that is less like it.")] = None,
    helped: Annotated[
        str | None, option("--helped ID", "A case that helped with the anchor's problem.")
    ] = None,
    failed: Annotated[
        str | None, option("--failed ID", "A case that did not help with it.")
    ] = None,
    source: Annotated[
        str | None, option("--source NAME", "Who says so; or whose items to list or export.")
    ] = None,
    list_items: Annotated[bool, option("--list", "List the stored items.")] = False,
    export: Annotated[
        Path | None, option("--export FILE", "Write the items to a .csv or .jsonl file.")
    ] = None,
    delete: Annotated[
        bool, option("--delete", "Delete the items whose ids follow: --delete 3 4.")
    ] = False,
    delete_source: Annotated[
        str | None, option("--delete-source NAME", "Delete all that it said.")
    ] = None,
    settings: Settings = AUTOMATIC,
    profile: options.Profile = None,
    yes: options.Yes = False,
    server: options.Server = options.DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """Say which cases are more alike; list, export or delete what was said.

    The server learns in the background. For example:
    likewise feedback cars --anchor 17 --closer 4 --farther 9
    """
    import likewise

    ids = _item_ids(arguments or []) if delete else None
    files = [] if delete else list(map(Path, arguments or []))
    is_said = bool(anchor) and bool(closer) == bool(farther) != bool(helped or failed)
    tasks = [*files, is_said, list_items, export, delete, delete_source is not None]
    if sum(map(bool, tasks)) != 1 or is_said != any((anchor, closer, farther, helped, failed)):
        raise InvalidArgument(
            "Give one of: a FILE; all of --anchor, --closer and --farther; --anchor with --helped "
            "or --failed; --list; --export; --delete; --delete-source."
        )
    with opened(server, name, profile) as cases:
        if list_items:
            _list(cases.list_feedback(source), as_json=as_json)
            return
        if export:
            _export(cases.list_feedback(source), export, yes=yes, as_json=as_json)
            return
        result: dict[str, object]
        if anchor:
            asked = {"$like": anchor} if anchor[1:] else anchor[0]
            tried = [(helped, True), (failed, False)]
            items: list[Item] = [likewise.Outcome(asked, *each) for each in tried if each[0]]  # type: ignore[arg-type]
            items += [likewise.Triplet(asked, closer, farther)] if closer and farther else []
            kinds = counted(len(items), type(items[0]).__name__.lower())
            result, done = {"ids": cases.feedback(items, source)}, f"Stored {kinds}."
        elif files:
            stored, kinds = _store_file(cases, files[0], source, settings)
            result, done = {"ids": stored}, f"Stored {kinds}."
        else:
            whose = source if delete else delete_source
            count = cases.delete_feedback(ids, whose)
            if not count:
                raise _nothing_matches(cases, ids, whose)
            if ids and count < len(set(ids)):
                note(f"Note: {counted(len(set(ids)) - count, 'id')} matched nothing.")
            result, done = {"deleted": count}, f"Deleted {counted(count, 'feedback item')}."
        pinned = cases.model().pinned
    target = [name, "--profile", profile] if profile else [name]
    if as_json:
        say_json(result | {"pinned": pinned})
        return
    say(done)
    if pinned:
        train = command_line("train", *target, server=server)
        say(f"The live model is pinned, so nothing changes until you run: {train}")
    elif done != "Stored nothing.":
        say(f"See what was learned with: {command_line('evaluate', *target, server=server)}")


def _nothing_matches(
    cases: "likewise.CaseBase", ids: list[int] | None, source: str | None
) -> InvalidArgument:
    import likewise

    try:
        sources = sorted({item.source for item in cases.list_feedback() if item.source})
    except likewise.PermissionDenied:
        return InvalidArgument("Nothing was deleted: no feedback of this token's matches.")
    if source is not None and source not in sources:
        known = f" The sources are {listing(sources)}." if sources else " No item has a source."
        problem = f"no feedback has the source {show(source)}.{suggest(source, sources) or known}"
    else:
        of = f" of {show(source)}" if source else ""
        problem = f"no feedback{of} has the id {' or '.join(map(str, ids or []))}. See --list."
    return InvalidArgument(f"Nothing was deleted: {problem}")


def _item_ids(arguments: list[str]) -> list[int]:
    words = ",".join(arguments).split(",")
    for word in words:
        if not re.fullmatch("[0-9]{1,18}", word):
            raise InvalidArgument(f"--delete takes ids as --list shows them, not {show(word)}.")
    return list(map(int, words))


def _store_file(
    cases: "likewise.CaseBase", path: Path, source: str | None, settings: Settings
) -> tuple[list[int], str]:
    """Stores a file's feedback. Returns the items' ids, and a summary such as "2
    triplets, 1 pick".
    """
    import likewise

    table = case_files.read(path, feedback_files.SCHEMA, settings)
    rows = feedback_files.items_of(table)
    try:
        ids = cases.feedback([item for _, item in rows], source)
    except likewise.Error as error:
        if number := error._item:
            reason = str(error).removeprefix(f"Feedback item {number}: ")
            raise table.source.fault(rows[number - 1][0], reason) from None
        raise
    for each in ids.left_out[:_NOTES_SHOWN]:
        fate = "stored without" if each.stored else "not stored, for want of"
        note(f"Note: line {rows[each.index][0]} was {fate} {listing(each.ids)}: no such case.")
    if len(ids.left_out) > _NOTES_SHOWN:
        note(f"Note: {len(ids.left_out):,} lines in all name a case that is not there.")
    stored = (item for (_, item), item_id in zip(rows, ids, strict=True) if item_id)
    kinds = Counter(type(item).__name__.lower() for item in stored)
    return ids, ", ".join(counted(count, kind) for kind, count in kinds.items()) or "nothing"


def _export(items: "list[Item]", path: Path, *, yes: bool, as_json: bool) -> None:
    feedback_files.refuse_to_replace_other_files(path)
    if not yes:
        confirm_replacing(path)
    feedback_files.write(path, items)
    done = f"Wrote {counted(len(items), 'feedback item')} to {path}."
    say_outcome(as_json, {"file": str(path), "item_count": len(items)}, done)


def _list(items: "list[Item]", *, as_json: bool) -> None:
    if as_json:
        say_json(
            [{"id": item.id, "token": item.token} | feedback_files.as_row(item) for item in items]
        )
    elif not items:
        say("There is no such feedback.")
    else:
        rows = ([str(i.id), str(i.time)[:16], _sender(i), _in_words(i)] for i in items)
        say_table(["id", "time (UTC)", "source", "feedback"], rows, wrap=True)


def _sender(item: "Item") -> str:
    return f"{item.source or '-'}{f' (token {item.token})' if item.token else ''}"


def _in_words(item: "Item") -> str:
    import likewise

    if isinstance(item, likewise.Pair):
        return f"{item.a} and {item.b} are {'similar' if item.similar else 'not similar'}"
    if isinstance(item, likewise.Pick):
        chosen = " and ".join(item.chosen) if isinstance(item.chosen, list) else item.chosen
        said = f"picked {chosen or 'none'} from {', '.join(map(str, item.shown))}"
    elif isinstance(item, likewise.Outcome):
        said = f"{item.case} {'helped' if item.helped else 'did not help'}"
    elif isinstance(item, likewise.Ranking):
        said = f"ranked {', '.join(map(str, item.order))}"
    else:
        said = {
            "closer": "{} is closer than {}",
            "same": "{} and {} are about the same",
            "skip": "skipped {} or {}",
        }[item.answer].format(item.closer, item.farther)
    return f"for {brief(item.anchor)}: {said}"

"""`likewise query`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from likewise_server.cli import options, terms
from likewise_server.cli.connection import opened
from likewise_server.cli.files import case_files, query_files
from likewise_server.cli.options import option, repeatable
from likewise_server.cli.terminal import hits
from likewise_server.cli.terminal.output import note, say, say_json
from likewise_server.errors import InvalidArgument, listing, show, suggest
from likewise_server.files.names import match
from likewise_server.files.settings import AUTOMATIC, Settings
from likewise_server.reports import appraisals

if TYPE_CHECKING:
    import likewise
    from likewise_server.files.table import FileTable

_PROBES = 10
_HITS_A_PROBE = 200


@options.reads_files
def query(
    name: options.CaseBaseName,
    values: options.QueryValues = None,
    like: options.Like = None,
    unlike: options.Unlike = None,
    file: options.QueryFile = None,
    k: Annotated[int | None, option("-k N", "The most hits: 10, or all within --radius.")] = None,
    radius: Annotated[float | None, option("--radius R", "The greatest distance of a hit.")] = None,
    max_novelty: Annotated[
        float | None,
        option("--max-novelty SHARE", "Drop hits that are no match: 0.8 answers 8 in 10 queries."),
    ] = None,
    where: options.Where = None,
    earlier: options.Earlier = False,
    within: options.Within = None,
    exclude: options.Exclude = None,
    distinct: Annotated[
        str | None, option("--distinct ATTRIBUTE", "One hit for each of its values.")
    ] = None,
    diversity: Annotated[
        float | None, option("--diversity X", "From 0 to 1: how much hits should differ.")
    ] = None,
    paged: Annotated[bool, option("--paged", "Print the cursor of the next page too.")] = False,
    after: Annotated[
        str | None, option("--after CURSOR", "Give the page after that cursor.")
    ] = None,
    explain: Annotated[
        bool, option("--explain", "Show what each measure adds to a hit's distance.")
    ] = False,
    boost: Annotated[
        list[str] | None, repeatable("--boost MEASURE=X", "Multiply a weight by X. Repeatable.")
    ] = None,
    weights: Annotated[
        list[str] | None, repeatable("--weights MEASURE=X,...", "Use these weights, and no others.")
    ] = None,
    model: options.ModelVersion = None,
    approximate: Annotated[
        bool, option("--approximate", "Search vectors by a graph: faster, and may miss a hit.")
    ] = False,
    fields: Annotated[
        list[str] | None, repeatable("--fields A,B,...", "The attributes to show.")
    ] = None,
    settings: Settings = AUTOMATIC,
    profile: options.Profile = None,
    server: options.Server = options.DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """Find the cases nearest to a query.

    For example: likewise query cars price=9000 make=audi --where 'year>=2015'
    """
    check_one_query(values, like, file)
    if file and (after or paged):
        raise InvalidArgument("Pages are those of one query, so they cannot go with --file.")
    with opened(server, name, profile) as cases:
        info = cases.info()
        types = case_files.types_of(info)
        chosen = terms.parse_fields(fields, types)
        measures = cases.model(model).weights if boost or weights else {}
        how: dict[str, Any] = {
            "k": k,
            "radius": radius,
            "max_novelty": max_novelty,
            "where": terms.parse_filter(where, types),
            "earlier": earlier,
            "within": terms.parse_within(within, info.schema),
            "exclude": exclude,
            "boost": terms.parse_weights(boost, measures),
            "weights": terms.parse_weights(weights, measures),
            "model": model,
            "fields": chosen,
            "explain": explain,
            "exact": not approximate,
            "unlike": unlike,
            "distinct": distinct and match(distinct, types),
            "diversity": diversity,
        }
        if file:
            _answer_file(cases, info, query_files.read(info, file, settings), how, as_json)
            return
        asked = terms.parse_query(values or [], types, info.schema)
        result = cases.retrieve(asked or None, like=like, after=after, **how)
        note_idle_values(cases, info, asked, like)
        if as_json:
            say_json(_as_json(result) | ({"cursor": result.cursor} if paged or after else {}))
        else:
            first = [*asked, *filter(None, [how["distinct"]])]
            _say_result(info, result, as_asked(cases, asked, like), first, chosen)
            if paged or after:
                more = f"For the next page, add: --after {result.cursor}"
                say(more if result.cursor else "No page follows.")


def check_one_query(values: list[str] | None, like: list[str] | None, file: Path | None) -> None:
    if bool(values or like) == (file is not None):
        raise InvalidArgument(
            "Give one of: a query, such as price=9000; a case with --like ID; a --file of queries."
        )


def as_asked(
    cases: "likewise.CaseBase", asked: dict[str, Any], like: list[str] | None
) -> dict[str, Any]:
    return appraisals.as_asked(asked, [case or {} for case in cases.get(like)] if like else [])


def note_idle_values(
    cases: "likewise.CaseBase",
    info: "likewise.CaseBaseInfo",
    asked: dict[str, Any],
    like: list[str] | None,
) -> None:
    """Points out the values that change no ranking: half of a place, and an unknown category."""
    for name, measure in () if like else info.schema.get("measures", {}).items():
        read = measure.get("attributes", ())
        if 0 < len(lacking := [each for each in read if asked.get(each) is None]) < len(read):
            note(f"Note: {show(name)} is not compared, since the query lacks {listing(lacking)}.")
    for attribute, value in asked.items():
        if info.schema["attributes"].get(attribute) == "category" and value is not None:
            for one in value.get("$in", []) if isinstance(value, dict) else [value]:
                _note_if_unknown(cases, asked | {attribute: one}, attribute)


def _answer_file(
    cases: "likewise.CaseBase",
    info: "likewise.CaseBaseInfo",
    table: "FileTable",
    how: dict[str, Any],
    as_json: bool,
) -> None:
    for line, asked, result in query_files.answers(table, cases.retrieve_many, how):
        if as_json:
            say_json({"line": line, "query": asked} | _as_json(result))
            continue
        say(f"The query of {table.source.unit} {line}:")
        _say_result(info, result, asked, list(asked), how["fields"])
        say()


def _say_result(
    info: "likewise.CaseBaseInfo",
    result: "likewise.Result",
    anchor: dict[str, Any],
    asked: list[str],
    chosen: list[str] | None,
) -> None:
    types = info.schema.get("attributes", {})
    first = [info.schema.get("solution", ""), *asked]
    names = [*(name for name in first if name in types), *types] if chosen is None else chosen
    names = [name for name in dict.fromkeys(names) if name != info.id_column]
    units = info.schema.get("units", {})
    hits.say_hits(result, anchor, info.id_column, names, show_all=chosen is not None, units=units)


def _note_if_unknown(cases: "likewise.CaseBase", asked: dict[str, Any], attribute: str) -> None:
    """Prints a note, and suggests a spelling, if no case has the category that was asked for.

    A misspelt category is not an error, but it is equally far from every case and so has no effect.
    """
    if cases.count(where={attribute: asked[attribute]}):
        return
    known: set[Any] = set()
    # Collect known categories. Each search excludes the categories that were found before.
    for _ in range(_PROBES):
        unseen = {attribute: {"$exists": True, "$nin": list(known)}}
        found = cases.retrieve(asked, k=_HITS_A_PROBE, where=unseen, fields=[attribute])
        known.update(hit.case[attribute] for hit in found)
        if len(found) < _HITS_A_PROBE:
            break
    hint = suggest(asked[attribute], sorted(map(str, known)))
    note(f"Note: no case has the {attribute} {show(asked[attribute])}.{hint}")


def hit_as_json(hit: "likewise.Hit") -> dict[str, Any]:
    found = {"id": hit.id, "distance": hit.distance, "similarity": hit.similarity, "case": hit.case}
    found |= {} if hit.novelty is None else {"novelty": hit.novelty}
    return found | ({"explanation": [*map(asdict, hit.explanation)]} if hit.explanation else {})


def _as_json(result: "likewise.Result") -> dict[str, Any]:
    found = {"model_version": result.model_version, "hits": [*map(hit_as_json, result)]}
    return found | {flag: True for flag in ("truncated", "approximate") if getattr(result, flag)}

"""`likewise query`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from likewise_server.cli import hits, options, terms
from likewise_server.cli.connection import opened
from likewise_server.cli.options import option, repeatable
from likewise_server.cli.output import note, say_json
from likewise_server.errors import InvalidArgument, show, suggest

if TYPE_CHECKING:
    import likewise

_PROBES = 10
_HITS_A_PROBE = 200


def query(
    name: options.CaseBaseName,
    values: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="ATTRIBUTE=VALUE",
            help="What to look for. Attributes that are left out do not count.",
        ),
    ] = None,
    like: Annotated[
        str | None, option("--like", metavar="ID", help="Use this case as the query.")
    ] = None,
    k: Annotated[
        int | None,
        option("-k", metavar="N", help="The most hits: 10, or all within --radius."),
    ] = None,
    radius: Annotated[
        float | None, option("--radius", metavar="R", help="The greatest distance of a hit.")
    ] = None,
    where: options.Where = None,
    explain: Annotated[
        bool, option("--explain", help="Show what each measure adds to a hit's distance.")
    ] = False,
    boost: Annotated[
        list[str] | None,
        repeatable("--boost", metavar="MEASURE=X", help="Multiply a weight by X. Repeatable."),
    ] = None,
    weights: Annotated[
        list[str] | None,
        repeatable("--weights", metavar="MEASURE=X,...", help="Use these weights, and no others."),
    ] = None,
    model: Annotated[
        int | None, option("--model", metavar="VERSION", help="Use this model, not the live one.")
    ] = None,
    fields: Annotated[
        list[str] | None, repeatable("--fields", metavar="A,B,...", help="The attributes to show.")
    ] = None,
    profile: options.Profile = None,
    server: options.Server = options.DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """Find the cases nearest to a query.

    For example: likewise query cars price=9000 make=audi --where 'year>=2015'
    """
    if bool(values) == (like is not None):
        raise InvalidArgument("Give either a query, such as price=9000, or a case with --like ID.")
    with opened(server, name, profile) as cases:
        info = cases.info()
        types = info.schema.get("attributes", {})
        asked = terms.parse_query(values or [], types)
        chosen = terms.parse_fields(fields, types)
        result = cases.retrieve(
            asked or None,
            like=like,
            k=k,
            radius=radius,
            where=terms.parse_filter(where, types),
            boost=terms.parse_weights(boost),
            weights=terms.parse_weights(weights),
            model=model,
            fields=chosen,
            explain=explain,
        )
        for attribute, value in asked.items():
            if types.get(attribute) == "category" and value is not None:
                _note_if_unknown(cases, asked, attribute)
        if as_json:
            say_json(_as_json(result))
            return
        anchor = asked if like is None else cases.get([like])[0] or {}
    first = [info.schema.get("solution", ""), *asked]
    names = [*(name for name in first if name in types), *types] if chosen is None else chosen
    names = [name for name in dict.fromkeys(names) if name != info.id_column]
    hits.say_hits(result, anchor, info.id_column, names, show_all=chosen is not None)


def _note_if_unknown(cases: "likewise.CaseBase", asked: dict[str, Any], attribute: str) -> None:
    """A misspelt category is no error, but it is equally far from every case."""
    if cases.count(where={attribute: asked[attribute]}):
        return
    known: set[Any] = set()
    for _ in range(_PROBES):  # each finds only values that the earlier ones did not
        unseen = {attribute: {"$exists": True, "$nin": list(known)}}
        found = cases.retrieve(asked, k=_HITS_A_PROBE, where=unseen, fields=[attribute])
        known.update(hit.case[attribute] for hit in found)
        if len(found) < _HITS_A_PROBE:
            break
    hint = suggest(asked[attribute], sorted(map(str, known)))
    note(f"Note: no case has the {attribute} {show(asked[attribute])}.{hint}")


def _as_json(result: "likewise.Result") -> dict[str, Any]:
    return {
        "model_version": result.model_version,
        "hits": [
            {"id": hit.id, "distance": hit.distance, "similarity": hit.similarity, "case": hit.case}
            | ({"explanation": list(map(asdict, hit.explanation))} if hit.explanation else {})
            for hit in result
        ],
    } | ({"truncated": True} if result.truncated else {})

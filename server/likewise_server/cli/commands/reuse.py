"""`likewise predict` and `likewise cluster`."""

from dataclasses import asdict
from typing import Annotated, Any, cast

import typer

from likewise_server.cli import options, terms
from likewise_server.cli.connection import opened
from likewise_server.cli.files import case_files
from likewise_server.cli.options import option
from likewise_server.cli.terminal.output import (
    bar,
    brief,
    counted,
    progress,
    say,
    say_json,
    say_table,
)
from likewise_server.errors import InvalidArgument

_SHOWN_ATTRIBUTES = 4


def predict(
    name: options.CaseBaseName,
    values: options.QueryValues = None,
    like: options.Like = None,
    k: Annotated[int | None, option("-k", metavar="N", help="The cases to go by: 10.")] = None,
    method: Annotated[
        str | None, option("--method", metavar="NAME", help="vote, mean, median or nearest.")
    ] = None,
    where: options.Where = None,
    model: options.ModelVersion = None,
    profile: options.Profile = None,
    server: options.Server = options.DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """Suggest a solution from the nearest solved cases.

    For example: likewise predict houses district=Old_Town area=1500
    """
    if bool(values) == (like is not None):
        raise InvalidArgument("Give either a query, such as area=1500, or a case with --like ID.")
    with opened(server, name, profile) as cases:
        info = cases.info()
        types = case_files.types_of(info)
        query, passing = terms.parse_query(values or [], types), terms.parse_filter(where, types)
        found = cases.predict(
            query or None, k, like=like, method=cast(Any, method), where=passing, model=model
        )
    if as_json:
        shares = [{"value": value, "share": share} for value, share in found.shares.items()]
        say_json(asdict(found) | {"shares": shares})
        return
    solution = info.schema["solution"]
    if not found.hits:
        say(f"No case that has a {solution} matches.")
        return
    spread = "" if found.spread is None else f" ± {brief(found.spread)}"
    basis = (
        "the nearest case"
        if found.method == "nearest"
        else f"the {found.method} of {counted(len(found.hits), 'case')}"
    )
    say(f"{solution}: {brief(found.value)}{spread}, by {basis} under model {found.model_version}.")
    if found.shares:
        say()
        say_table(
            [solution, "share", ""],
            ([brief(v), f"{s:.0%}", bar(s)] for v, s in found.shares.items()),
        )
    shown = [solution, *(attribute for attribute in query if attribute != solution)][
        :_SHOWN_ATTRIBUTES
    ]
    say()
    say_table(
        ["id", "distance", *shown],
        (
            [hit.id, f"{hit.distance:.4f}", *(brief(hit.case[a]) for a in shown)]
            for hit in found.hits
        ),
    )


def cluster(
    name: options.CaseBaseName,
    count: Annotated[int, typer.Argument(metavar="COUNT", help="The number of clusters.")],
    where: options.Where = None,
    model: options.ModelVersion = None,
    profile: options.Profile = None,
    server: options.Server = options.DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """Group the cases, and show each group's most typical one. --json has every case's label."""
    with opened(server, name, profile) as cases, progress(f"Clustering {name}"):
        info = cases.info()
        passing = terms.parse_filter(where, case_files.types_of(info))
        found = cases.cluster(count, where=passing, model=model)
        weights = cases.model(found.model_version).weights
    if as_json:
        say_json(asdict(found))
        return
    heaviest = sorted(weights, key=lambda measure: -weights[measure])
    candidates = dict.fromkeys([info.schema.get("solution"), *heaviest])
    shown = [a for a in candidates if a in info.schema["attributes"]][:_SHOWN_ATTRIBUTES]
    rows = zip(found.sizes, found.spreads, found.medoids, found.typical, strict=True)
    say_table(
        ["cluster", "cases", "spread", "typical", *map(str, shown)],
        (
            [
                str(number),
                f"{size:,}",
                f"{spread:.3f}",
                medoid,
                *(brief(case[str(a)]) for a in shown),
            ]
            for number, (size, spread, medoid, case) in enumerate(rows)
        ),
    )

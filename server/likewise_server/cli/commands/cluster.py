"""`likewise cluster`."""

from dataclasses import asdict
from typing import Annotated

from likewise_server.cli import options, terms
from likewise_server.cli.connection import opened
from likewise_server.cli.files import case_files
from likewise_server.cli.terminal.output import progress, say_json, say_table
from likewise_server.reports.formatting import brief

_SHOWN_ATTRIBUTES = 4


def cluster(
    name: options.CaseBaseName,
    count: Annotated[int, options.argument("COUNT", "The number of clusters.")],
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
    clusters = zip(found.sizes, found.spreads, found.medoids, found.typical, strict=True)
    rows = []
    for number, (size, spread, medoid, case) in enumerate(clusters):
        values = [brief(case[str(attribute)]) for attribute in shown]
        rows.append([str(number), f"{size:,}", f"{spread:.3f}", medoid, *values])
    say_table(["cluster", "cases", "spread", "typical", *map(str, shown)], rows)

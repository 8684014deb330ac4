"""Reads a myCBR project: one concept's cases, and the schema that compares them as myCBR does."""

from collections.abc import Iterator, Mapping
from typing import IO, Any
from xml.etree.ElementTree import Element

from likewise_server.errors import InvalidArgument, Remedy, listing, show, suggest
from likewise_server.files import names
from likewise_server.files.mycbr import archive, attribute_types
from likewise_server.files.mycbr.archive import Damaged, Project, is_set, number_of, text_of
from likewise_server.files.mycbr.functions import Declaration, NoCounterpart, measure_for
from likewise_server.files.opening import label
from likewise_server.files.table import BATCH_ROWS, Source, Values

_MISSING = ("_unknown_", "_undefined_")
# myCBR aggregates similarities and Likewise aggregates distances, so minimum and maximum swap.
_AGGREGATIONS = {"EUCLIDEAN": "euclidean", "MINIMUM": "maximum", "MAXIMUM": "minimum"}


def read(
    source: Source, file: IO[bytes], given: Mapping[str, Any], part: str | None
) -> tuple[dict[str, list[Values]], dict[str, Any]]:
    """Returns a project's columns and its schema, with the `given` schema taking precedence.

    `part` names the concept or the case base to read. Whatever cannot be imported gets a note in
    `source`.
    """
    try:
        project = archive.unpack(source, file)
        concept, instances = _chosen(source, project, part)
        attributes = _attributes(project.model, concept)
        id_column = "instance" if "id" in map(names.fold, attributes) else "id"
        while id_column in attributes:
            id_column += "_"
        schema = _overlaid(
            {"id": id_column, **_schema(source, concept, attributes, instances)}, given
        )
        columns = {id_column: [text_of(instance, "id") for instance in instances]}
        columns |= _columns(source, project.model, instances, attributes, schema["attributes"])
    except Damaged as damage:
        raise archive.refusal(source.path, damage) from None
    runs = [slice(start, start + BATCH_ROWS) for start in range(0, len(instances), BATCH_ROWS)]
    source.lines += [[int(instance.attrib["line"]) for instance in instances[run]] for run in runs]
    return {name: [values[run] for run in runs] for name, values in columns.items()}, schema


def _chosen(source: Source, project: Project, part: str | None) -> tuple[Element, list[Element]]:
    """Returns the concept to import and its instances.

    Without `part`, that is the concept with the most cases, taken from all of the project's case
    bases.
    """
    concepts = {text_of(concept, "name"): concept for concept in project.model.iter("concept")}
    instances: dict[str, list[Element]] = {name: [] for name in concepts}
    for group in project.cases.iterfind("instances"):
        if text_of(group, "name") not in concepts:
            raise Damaged(f"it has cases of {show(group.get('name'))}, but no such concept")
        instances[text_of(group, "name")] += group.findall("instance")
    if not concepts:
        raise Damaged("it has no concept")
    bases = {
        text_of(base, "name"): {text_of(case, "name") for case in base.iterfind("case")}
        for base in project.cases.iterfind("cb")
    }
    source.sheets = [*{**concepts, **bases}]
    part = names.match(part, source.sheets) if part else ""
    if part and part not in concepts and part not in bases:
        raise InvalidArgument(
            f"{label(source.path)} has no concept or case base {show(part)}."
            + (suggest(part, [*concepts, *bases]) or f" It has {listing([*concepts, *bases])}.")
        )
    members = bases[part] if part in bases else set().union(*bases.values())
    cases = {name: [i for i in own if i.get("id") in members] for name, own in instances.items()}
    name = max(concepts, key=lambda name: (name == part, len(cases[name]), len(instances[name])))
    chosen = cases[name] if cases[name] or part in bases else instances[name]
    pick_one = Remedy("Pick one with {sheet}.")
    if others := [other for other in concepts if other != name]:
        source.note(f"read the concept {show(name)}, not {listing(others)}.", pick_one)
    if len(bases) > 1 and part not in bases:
        source.note(f"the case bases {listing(bases)} are joined.", pick_one)
    if len(chosen) < len(instances[name]):
        left = [text_of(i, "id") for i in instances[name] if i.get("id") not in members]
        source.note(f"not carried over: the instances {listing(left)}, outside the case base.")
    if lost := members - {i.get("id", "") for own in instances.values() for i in own}:
        source.note(f"the case base lists {listing(sorted(lost))}, which the project lacks.")
    return concepts[name], chosen


def _attributes(model: Element, concept: Element) -> dict[str, Element]:
    """The attributes that the concept inherits, followed by its own."""
    lineage = [above for above in model.iter("concept") if concept in above.iter("concept")]
    return {text_of(a, "name"): a for above in lineage for a in above.iterfind("desc")}


def _schema(
    source: Source, concept: Element, attributes: dict[str, Element], instances: list[Element]
) -> dict[str, Any]:
    amalgams = sorted(concept.iterfind("amalgam"), key=lambda each: not is_set(each, "active"))
    amalgam = amalgams[0] if amalgams else Element("amalgam", type="WEIGHTED_SUM")
    entries = {text_of(entry, "name"): entry for entry in amalgam.iterfind("entry")}
    types = {
        name: attribute_types.type_of(attribute, _cells(instances, name))
        for name, attribute in attributes.items()
    }
    measures, unused = {}, [text_of(other, "name") for other in amalgams[1:]]
    for name, attribute in attributes.items():
        entry = entries.get(name, Element("entry", active="true", weight="1"))
        functions = sorted(
            attribute.iterfind("fct"), key=lambda f: f.get("name") != entry.get("fct")
        )
        if is_set(entry, "active") and (
            measure := _measure(source, attribute, types[name], entry, functions)
        ):
            measures[name] = measure | {"weight": number_of(entry, "weight", 0)}
            types[name] = "category" if measure["kind"] == "table" else types[name]
        unused += [f"{name}: {function.get('name')}" for function in functions[name in measures :]]
    if unused:
        source.note(f"not carried over: the functions not in use, {listing(unused, len(unused))}.")
    if any(a.get("min") or a.find("symbol") is not None for a in attributes.values()):
        source.note("not carried over: the limits on values. New cases may have any.")
    schema = {"attributes": types, "measures": measures, **_aggregation(source, amalgam)}
    return schema | {"ignore": [name for name in attributes if name not in measures]}


def _cells(instances: list[Element], name: str) -> Iterator[str]:
    cells = (cell for instance in instances for cell in instance)
    return (cell.get("value", "") for cell in cells if cell.get("name") == name)


def _measure(
    source: Source, attribute: Element, type_name: str, entry: Element, functions: list[Element]
) -> Declaration | None:
    name = show(attribute.get("name"))
    try:
        if attribute.get("type") == "Concept":
            raise NoCounterpart(f"it refers to the concept {show(attribute.get('concept'))}")
        if attribute.get("type") == "Date" and type_name != "datetime":
            raise NoCounterpart(f"its dates, as {show(attribute.get('format'))}, stay text")
        if not functions or entry.get("fct") not in (None, functions[0].get("name")):
            raise NoCounterpart("the project lacks its function")
        differences: list[str] = []
        measure = measure_for(attribute, functions[0], differences.append)
    except NoCounterpart as reason:
        source.note(f"{name} is stored but not compared, because {reason}.")
        return None
    for difference in dict.fromkeys(differences):
        source.note(f"{name} differs from myCBR: {difference}.")
    return measure


def _aggregation(source: Source, amalgam: Element) -> dict[str, str]:
    kind = text_of(amalgam, "type")
    if kind == "WEIGHTED_SUM":
        return {}
    nearest = _AGGREGATIONS.get(kind, "mean")
    source.note(
        f"the amalgamation {show(kind)} of similarities became the {nearest} aggregation of "
        "distances, so scores and ranks may differ from myCBR's."
    )
    return {"aggregation": nearest}


def _overlaid(own: dict[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Merges two schemas. For each attribute, the `given` schema overrides the project's `own`."""
    known = [own["id"], *own["attributes"]]
    given = {key: value for key, value in names.fit(given, known).items() if value}
    measures, ignore = given.get("measures", {}), given.get("ignore", [])
    if not isinstance(measures, dict) or not isinstance(ignore, list):
        raise InvalidArgument("Schema: measures must be a mapping, and ignore a list.")
    schema = own | given
    taken = [schema["id"], schema.get("solution"), *ignore]
    for name, measure in measures.items():
        reads = measure if isinstance(measure, dict) else {}
        taken += [reads.get("attribute", name), *(reads.get("attributes") or ())]
    listed = {names.match(name, known): kind for name, kind in given.get("attributes", {}).items()}
    types = {own["id"]: "category"} | own["attributes"] | listed
    return schema | {
        "attributes": {name: kind for name, kind in types.items() if name != schema["id"]},
        "measures": {n: m for n, m in own["measures"].items() if n not in taken} | measures,
        "ignore": [name for name in [own["id"], *own["ignore"]] if name not in taken] + ignore,
    }


def _columns(
    source: Source,
    model: Element,
    instances: list[Element],
    attributes: dict[str, Element],
    types: Mapping[str, str],
) -> dict[str, list[Any]]:
    rows = [
        (int(instance.attrib["line"]), {text_of(a, "name"): text_of(a, "value") for a in instance})
        for instance in instances
    ]
    special = {text_of(value, "name") for value in model.iterfind("svs/sv")}.union(_MISSING)
    if odd := {v for _, row in rows for v in row.values() if v in special}.difference(_MISSING):
        source.note(f"the special values {listing(sorted(odd))} are read as missing.")
    if model.find("svs/fct/qsym/csym") is not None:
        source.note("not carried over: the similarities of special values. None is a match.")
    if strays := [name for _, row in rows for name in row if name not in attributes]:
        source.note(f"not carried over: the values of {listing(strays)}, which the concept lacks.")
    return {
        name: attribute_types.column(
            source,
            attribute,
            types.get(name, "category"),
            [(line, None if row.get(name) in special else row.get(name)) for line, row in rows],
        )
        for name, attribute in attributes.items()
    }

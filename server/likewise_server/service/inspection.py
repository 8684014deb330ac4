"""What a case base would be, without creating it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from likewise_server.cases.batches import Batch, encode
from likewise_server.cases.inference import infer
from likewise_server.cases.schema import Schema
from likewise_server.measures.declared import spelled_out
from likewise_server.measures.installed import load_plugins
from likewise_server.service.fitting import checked_measures


class Inspection(NamedTuple):
    schema: dict[str, Any]
    case_count: int


def inspect(schema: object, batches: Sequence[Batch]) -> Inspection:
    """Refuses whatever an import would."""
    load_plugins()
    whole = infer(Schema.parse(schema), batches)
    return Inspection(spelled_out(whole, checked_measures(whole)), len(encode(whole, batches)))

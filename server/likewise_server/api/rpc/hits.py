"""Encodes hits and their explanations as messages, for gRPC and the JSON API."""

from collections.abc import Iterator
from typing import Any

from likewise.v1 import retrieval_pb2 as pb
from likewise_server.api.values import write_column, write_columns, write_value, write_values
from likewise_server.search.request import Explanation
from likewise_server.service.queries.pages import Pages
from likewise_server.service.queries.retrieval import Retrieved


def response_to(pages: Pages, request: Any) -> pb.RetrieveResponse | pb.BatchRetrieveResponse:
    if isinstance(request, pb.BatchRetrieveRequest):
        return batch_response(pages)
    found, revision, (cursor,) = pages
    response = pb.RetrieveResponse(
        model_version=found.model_version,
        approximate=found.results.approximate,
        truncated=found.results.truncated[0],
        cursor=cursor and cursor(),
        revision=revision,
    )
    if request.columnar:
        write_hit_columns(response.columns, found)
    else:
        response.hits.extend(hit_messages(found))
    return response


def batch_response(pages: Pages) -> pb.BatchRetrieveResponse:
    found, revision, _ = pages
    response = pb.BatchRetrieveResponse(
        hit_counts=found.results.hits.counts.tolist(),
        model_version=found.model_version,
        approximate=found.results.approximate,
        truncated=found.results.truncated,
        revision=revision,
    )
    write_hit_columns(response.columns, found)
    return response


def write_hit_columns(message: pb.HitColumns, found: Retrieved) -> None:
    message.ids.extend(found.ids)
    message.distances.extend(found.results.hits.distances.tolist())
    if found.results.novelties:
        message.novelties.extend(found.results.novelties)
    write_columns(message.cases, found.cases)
    for explanation in found.results.explanations:
        _write_explanation(message.explained.add(), explanation, found)


def hit_messages(found: Retrieved) -> Iterator[pb.Hit]:
    """Yields a message for each hit of a single query."""
    for place, distance in enumerate(found.results.hits.distances.tolist()):
        hit = pb.Hit(id=found.ids[place], distance=distance, similarity=max(0, 1 - distance))
        if found.results.novelties:
            hit.novelty = found.results.novelties[place]
        write_values(hit.case, {name: values[place] for name, values in found.cases.items()})
        for explanation in found.results.explanations:
            _write_contributions(hit.explanation, explanation, place)
        yield hit


def _write_explanation(
    message: pb.ExplanationColumns, explanation: Explanation, found: Retrieved
) -> None:
    message.measures.extend(explanation.measures)
    write_column(message.query_values, explanation.query_values)
    for attributes, values in zip(explanation.attributes, explanation.case_values, strict=True):
        if not attributes[1:] and attributes[0] in found.cases:
            message.case_values.add(name=attributes[0])
        else:
            write_column(message.case_values.add(), values)
    message.weights.extend(explanation.weights)
    message.distances.extend(explanation.distances.ravel().tolist())
    message.shares.extend(explanation.shares.ravel().tolist())


def _write_contributions(messages: Any, explanation: Explanation, hit: int) -> None:
    for place, measure in enumerate(explanation.measures):
        message = messages.add(
            measure=measure,
            distance=explanation.distances.item(hit, place),
            weight=explanation.weights[place],
            share=explanation.shares.item(hit, place),
        )
        write_value(message.query_value, explanation.query_values[place])
        write_value(message.case_value, explanation.case_values[place][hit])

"""JSON replies, and the one form of an error."""

import json
from typing import Any

from starlette.responses import Response

from likewise_server.api.statuses import HTTP_CODES, Failure
from likewise_server.cases.scalars import date_text

_ENCODER = json.JSONEncoder(allow_nan=False, separators=(",", ":"), default=date_text)


def json_reply(content: Any, code: int = 200) -> Response:
    return Response(_ENCODER.encode(content) + "\n", code, media_type="application/json")


def error_reply(failure: Failure, code: int | None = None) -> Response:
    code = code or HTTP_CODES[failure.status]
    error: dict[str, Any] = {
        "code": code,
        "status": failure.status,
        "message": failure.message,
        "field": {"columns": "cases", "The body": ""}.get(failure.field, failure.field),
        "request_id": failure.request_id,
    }
    if failure.parts and (remedy := failure.parts.remedy):
        offered = {"options": remedy.options, "choices": remedy.choices}
        error["remedy"] = {"cause": failure.parts.text, **offered, **remedy.values}
    reply = json_reply({"error": error}, code)
    if failure.request_id:
        reply.headers["X-Request-Id"] = failure.request_id
    if code == 401:
        reply.headers["WWW-Authenticate"] = "Bearer"
    return reply

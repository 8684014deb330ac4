"""The calls that audit a case base."""

from typing import Any

from likewise.v1 import audit_pb2 as pb
from likewise_server.api.values import optional, read_json, write_value
from likewise_server.runtime.pacing import paced
from likewise_server.service.queries.auditing import Audit
from likewise_server.service.service import Service

_DEFAULT_LIMIT = 100


class AuditCalls:
    def __init__(self, service: Service) -> None:
        self._journal = service.journal

    def FindDuplicates(self, request: pb.FindDuplicatesRequest) -> pb.FindDuplicatesResponse:
        audit, basis = self._audit(request)
        response = pb.FindDuplicatesResponse(**basis)
        for group in paced(audit.duplicates(request.radius)):
            response.groups.add(**group._asdict())
        return response

    def FindSuspects(self, request: pb.FindSuspectsRequest) -> pb.FindSuspectsResponse:
        audit, basis = self._audit(request)
        response = pb.FindSuspectsResponse(**basis)
        for suspect in paced(audit.suspects(optional(request, "limit", _DEFAULT_LIMIT))):
            message = response.suspects.add(
                id=suspect.id, score=suspect.score, tried=suspect.tried, helped=suspect.helped
            )
            write_value(message.solution, suspect.solution)
            write_value(message.suggested, suspect.suggested)
            for case_id, distance, solution in suspect.neighbours:
                neighbour = message.neighbours.add(id=case_id, distance=distance)
                write_value(neighbour.solution, solution)
        return response

    def FindRedundant(self, request: pb.FindRedundantRequest) -> pb.FindRedundantResponse:
        audit, basis = self._audit(request)
        return pb.FindRedundantResponse(**audit.redundant()._asdict(), **basis)

    def _audit(self, request: Any) -> tuple[Audit, dict[str, Any]]:
        """Returns the audit, and the reply's fields that name its model and revision."""
        state, where = self._journal.state, read_json(request.where, "where")
        base = state.case_base(request.case_base)
        audit = Audit(base, where, request.profile, optional(request, "model"))
        return audit, {"model_version": audit.version.number, "revision": state.revision}

"""Which call each method and path makes, and how its request is put together."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from likewise_server.api.calls import SERVICE
from likewise_server.api.values import read_json
from likewise_server.api.web.forms import JsonForm
from likewise_server.api.web.messages import Object, form_of
from likewise_server.errors import InvalidArgument, show


@dataclass(frozen=True)
class Route:
    """The call that one HTTP method and path make.

    The fields that are not in the path come from the body or, for GET and DELETE, the query string.
    """

    method: str
    path: str
    call: str
    operation: str = ""  # its name in the OpenAPI document, if not the call's

    @property
    def has_body(self) -> bool:
        return self.method in ("POST", "PATCH")

    @cached_property
    def in_path(self) -> list[str]:
        return re.findall(r"\{(\w+)\}", self.path)

    @cached_property
    def whole_request(self) -> Object:
        return Object(SERVICE.methods_by_name[self.call].input_type)

    @cached_property
    def request(self) -> Object:
        return Object(SERVICE.methods_by_name[self.call].input_type, without=self.in_path)

    @cached_property
    def reply(self) -> JsonForm:
        return form_of(SERVICE.methods_by_name[self.call].output_type)

    def decoded(
        self, path: Mapping[str, str], query: Iterable[tuple[str, str]], body: bytes
    ) -> Any:
        given: Any = {}
        for name, text in query:
            if self.has_body or name in given:
                reason = "belongs in the body" if self.has_body else "is given twice"
                raise InvalidArgument(f"The parameter {show(name)} {reason}.")
            given[name] = self._typed(name, text)
        if body:
            if not self.has_body:
                raise InvalidArgument(f"A {self.method} has no body. Use the query string.")
            given = read_json(_text(body), "The body")
        request = self.request.read(given, "")
        for name, text in path.items():
            form = self.whole_request.members[name].form
            setattr(request, name, form.read(self._typed(name, text), name))
        if self.call == "Retrieve":
            request.columnar = True
        return request

    def _typed(self, name: str, text: str) -> Any:
        """Reads a value from the URL. Any value but text is written there as JSON."""
        member = self.whole_request.members.get(name)
        if member is None or (member.field.type == member.field.TYPE_STRING and name != "where"):
            return text
        try:
            value = read_json(text, name)
        except InvalidArgument:
            if name == "where":
                raise
            return text  # The field's form then refuses the text, and says what it takes.
        return text if value is None else value


def _text(body: bytes) -> str:
    try:
        return body.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidArgument("The body is not UTF-8.") from None


BASE = "/v1/case-bases/{case_base}"

# ImportCases, WatchModels, Bundle and Backup are streams, and for gRPC alone.
ROUTES = {
    "Case bases": [
        Route("GET", "/v1/case-bases", "ListCaseBases"),
        Route("POST", "/v1/case-bases", "CreateCaseBase"),
        Route("GET", BASE, "GetCaseBase"),
        Route("PATCH", BASE, "UpdateCaseBase"),
        Route("DELETE", BASE, "DeleteCaseBase"),
        Route("GET", f"{BASE}/attributes", "DescribeAttributes"),
    ],
    "Cases": [
        Route("GET", f"{BASE}/cases", "ListCases"),
        Route("POST", f"{BASE}/cases", "UpsertCases"),
        Route("PATCH", f"{BASE}/cases", "UpdateCases"),
        Route("POST", f"{BASE}/cases/insert", "InsertCases"),
        Route("POST", f"{BASE}/cases/sync", "SyncCases"),
        Route("POST", f"{BASE}/cases/retain", "RetainCase"),
        Route("POST", f"{BASE}/cases/get", "GetCases"),
        Route("POST", f"{BASE}/cases/delete", "DeleteCases"),
    ],
    "Retrieval": [
        Route("POST", f"{BASE}/retrieve", "Retrieve"),
        Route("POST", f"{BASE}/batch-retrieve", "BatchRetrieve"),
        Route("POST", f"{BASE}/compare", "Compare"),
        Route("POST", f"{BASE}/next-attributes", "NextAttributes"),
        Route("POST", f"{BASE}/predict", "Predict"),
        Route("POST", f"{BASE}/batch-predict", "BatchPredict"),
        Route("POST", f"{BASE}/cluster", "Cluster"),
    ],
    "Audit": [
        Route("POST", f"{BASE}/duplicates", "FindDuplicates"),
        Route("POST", f"{BASE}/suspects", "FindSuspects"),
        Route("POST", f"{BASE}/redundant", "FindRedundant"),
    ],
    "Feedback": [
        Route("GET", f"{BASE}/feedback", "ListFeedback"),
        Route("POST", f"{BASE}/feedback", "Feedback"),
        Route("POST", f"{BASE}/feedback/delete", "DeleteFeedback"),
        Route("GET", f"{BASE}/sources", "ListSources"),
        Route("POST", f"{BASE}/next-question", "NextQuestion"),
    ],
    "Models": [
        Route("POST", f"{BASE}/train", "Train"),
        Route("GET", f"{BASE}/learners", "ListLearners"),
        Route("POST", f"{BASE}/compare-learners", "CompareLearners"),
        Route("POST", f"{BASE}/evaluate", "Evaluate"),
        Route("POST", f"{BASE}/weights", "SetWeights"),
        Route("GET", f"{BASE}/model", "GetModel"),
        Route("GET", f"{BASE}/model/export", "ExportModel"),
        Route("POST", f"{BASE}/model/import", "ImportModel"),
        Route("GET", f"{BASE}/models", "ListModels"),
        Route("GET", f"{BASE}/models/{{version}}", "GetModel", "GetModelVersion"),
        Route("POST", f"{BASE}/models/{{version}}/activate", "ActivateModel"),
        Route("POST", f"{BASE}/models/{{version}}/keep", "KeepModel"),
        Route("GET", f"{BASE}/profiles", "ListProfiles"),
        Route("DELETE", f"{BASE}/profiles/{{profile}}", "DeleteProfile"),
    ],
}
UPLOADS = {
    "InspectFile": "/v1/inspect",
    "ImportFile": f"{BASE}/import",
    "AddFile": f"{BASE}/cases/import",
}

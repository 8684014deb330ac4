"""Who may make which call: bearer tokens, their roles, and their rate of calls."""

import hashlib
import hmac
import threading
import time
from contextvars import ContextVar
from dataclasses import dataclass, field
from enum import IntEnum
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import yaml

from likewise_server.errors import (
    Error,
    FailedPrecondition,
    PermissionDenied,
    Unauthenticated,
    show,
)
from likewise_server.runtime import log
from likewise_server.runtime.limits import current_limits

_SHORTEST_TOKEN = 16
_RELOAD_SECONDS = 0.5


class Role(IntEnum):
    """What a token may do. Each role includes the roles before it."""

    READ = 1
    ANSWER = 2  # This role is for applications. It may delete only its own feedback.
    TEACH = 3
    WRITE = 4
    ADMIN = 5


_CALLS = {
    Role.READ: "GetCaseBase ListCaseBases DescribeAttributes GetCases ListCases Retrieve "
    "BatchRetrieve Predict BatchPredict Cluster GetModel ListModels WatchModels ListProfiles "
    "ExportModel ListLearners Compare NextAttributes Bundle FindDuplicates FindSuspects "
    "FindRedundant",
    Role.ANSWER: "NextQuestion Feedback DeleteFeedback",
    Role.TEACH: "ListFeedback ListSources CompareLearners Evaluate",
    Role.WRITE: "UpsertCases UpdateCases ImportCases DeleteCases Train ActivateModel KeepModel "
    "SetWeights InsertCases SyncCases RetainCase AddFile ImportModel",
    Role.ADMIN: "CreateCaseBase UpdateCaseBase DeleteCaseBase DeleteProfile Backup InspectFile "
    "ImportFile",
}
ROLES = {call: role for role, calls in _CALLS.items() for call in calls.split()}
_CREATING = ("CreateCaseBase", "InspectFile", "ImportFile")


class _RateLimiter:
    """A token bucket that holds one second of calls."""

    def __init__(self) -> None:
        self._full_at, self._lock = 0.0, threading.Lock()

    def take(self, count: int) -> bool:
        with self._lock:
            now = time.monotonic()
            full_at = max(self._full_at, now) + count / current_limits().calls_a_second
            if full_at > now + 1 and count > 0:
                return False
            self._full_at = full_at
            return True


@dataclass(frozen=True)
class Caller:
    name: str
    role: Role
    case_bases: frozenset[str] | None = None  # names, in which * stands for any text; None for all
    rate_limiter: _RateLimiter | None = field(default=None, compare=False)

    @property
    def refused(self) -> dict[str, str]:
        return {
            call: role.name.lower()
            for call, role in ROLES.items()
            if self._role_for(call) > self.role
        }

    def _role_for(self, call: str, case_base: str | None = None) -> Role:
        """The role that the call needs. A token with a pattern needs only `write` to create.

        A pattern gives no such right to a case base that the token lists by its own name.
        """
        scope = self.case_bases or ()
        if call not in _CREATING or not any("*" in each for each in scope):
            return ROLES[call]
        is_only_listed = case_base in scope and not self._owns(case_base or "")
        return ROLES[call] if is_only_listed else Role.WRITE

    def sees(self, case_base: str) -> bool:
        return self.case_bases is None or case_base in self.case_bases or self._owns(case_base)

    def _owns(self, case_base: str) -> bool:
        """Whether a pattern covers the name. No name has a sign that `fnmatch` would read."""
        return any("*" in each and fnmatchcase(case_base, each) for each in self.case_bases or ())

    def allow(self, count: int) -> int:
        """Counts calls against the token's rate limit. A negative count gives calls back."""
        if self.rate_limiter and not self.rate_limiter.take(count):
            raise current_limits().refusal(
                "calls_a_second", f"The token {show(self.name)} calls too often"
            )
        return count

    def authorise(self, call: str, case_base: str | None) -> None:
        """Raises unless the caller may make the call on that case base.

        A call that names no case base, such as a backup, needs a token that covers all of them.
        A token that may write may also create the case bases that its patterns cover.
        """
        is_covered = (
            self.case_bases is None
            or call in ("ListCaseBases", "InspectFile")
            or (case_base is not None and self.sees(case_base))
        )
        if self.role < self._role_for(call, case_base):
            raise PermissionDenied(
                f"{call} needs the role {ROLES[call].name.lower()}, but the token "
                f"{show(self.name)} has {self.role.name.lower()}."
            )
        if not is_covered:
            what = "all case bases" if case_base is None else f"case base {show(case_base)}"
            raise PermissionDenied(f"The token {show(self.name)} does not cover {what}.")


ANYONE = Caller("anonymous", Role.ADMIN)  # on a server without tokens
NOBODY = Caller("unknown", Role.READ, frozenset())
# Each adapter sets this at the start of a call.
caller: ContextVar[Caller] = ContextVar("caller")


class Tokens:
    """The tokens of a file, read again when it changes. A broken edit leaves the old ones."""

    def __init__(self, file: Path) -> None:
        self._file, self._lock = file, threading.Lock()
        self._rate_limiters: dict[bytes, _RateLimiter] = {}
        self._content: bytes | None = self._read()
        self._callers, self._read_at = self._parse(self._content), time.monotonic()
        self.broken = False

    def identify(self, authorization: str | bytes | None) -> Caller:
        self.refresh()
        scheme, _, token = str(authorization or "").partition(" ")
        if scheme.lower() != "bearer":
            raise Unauthenticated(
                "This server needs a token. Give token= in the SDK, --token on the command line, "
                "or the header Authorization: Bearer TOKEN."
            )
        # All digests have the same length and all are compared, so the time that this takes reveals
        # nothing about the tokens.
        digest, found = hashlib.sha256(token.strip().encode()).digest(), None
        for known, each in self._callers.items():
            if hmac.compare_digest(known, digest):
                found = each
        if found is None:
            raise Unauthenticated("The token is not one of this server's.")
        return found

    def refresh(self) -> None:
        with self._lock:
            if time.monotonic() < self._read_at + _RELOAD_SECONDS:
                return
            before, self._content, self._read_at = self._content, None, time.monotonic()
            try:
                self._content = self._read()
                if self._content != before:
                    self._callers, self.broken = self._parse(self._content), False
                    log.info("tokens reloaded", count=len(self._callers))
            except Error as error:
                if self._content != before:
                    log.error("tokens not reloaded; the earlier ones stay", reason=str(error))
                self.broken = True

    def _read(self) -> bytes:
        try:
            return self._file.read_bytes()
        except OSError as error:
            raise self._fault(error.strerror) from None

    def _parse(self, content: bytes) -> dict[bytes, Caller]:
        """Reads the callers by their tokens' digests. No error quotes the file, as it is secret."""
        try:
            entries = yaml.load(content, yaml.BaseLoader)  # everything is text, even 0123
        except (yaml.YAMLError, RecursionError):
            raise self._fault("it is not valid YAML") from None
        if entries is None and content.strip():  # every entry is commented out
            entries = []
        if not isinstance(entries, list):
            raise self._fault("it should be a list of entries with name, token and role")
        callers = {}
        for number, entry in enumerate(entries, 1):
            if problem := _problem(entry):
                raise self._fault(f"entry {number} {problem}")
            digest = hashlib.sha256(entry["token"].encode()).digest()
            if digest in callers:
                raise self._fault(f"entry {number} repeats an earlier token")
            scope = frozenset(entry["case_bases"]) if "case_bases" in entry else None
            rate_limiter = self._rate_limiters.setdefault(digest, _RateLimiter())
            callers[digest] = Caller(
                entry["name"], Role[entry["role"].upper()], scope, rate_limiter
            )
        return callers

    def _fault(self, reason: object) -> Error:
        return FailedPrecondition(f"Cannot use the tokens in {self._file}: {reason}.")


def _problem(entry: Any) -> str:
    required = ("name", "token", "role")
    if not isinstance(entry, dict) or not all(isinstance(entry.get(key), str) for key in required):
        return "needs a name, a token and a role"
    if entry.keys() - {*required, "case_bases"}:
        return "has a key other than name, token, role and case_bases"
    if entry["role"].upper() not in Role.__members__:
        return "has a role other than read, answer, teach, write and admin"
    token, scope = entry["token"], entry.get("case_bases", [])
    if (
        len(token) < _SHORTEST_TOKEN
        or not (token.isascii() and token.isprintable())
        or " " in token
    ):
        return f"needs a token of {_SHORTEST_TOKEN} or more ASCII characters, without spaces"
    if not isinstance(scope, list) or not all(isinstance(name, str) for name in scope):
        return "needs a list of names as its case_bases"
    return ""

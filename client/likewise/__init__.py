"""The Python SDK of Likewise, a retrieval server that learns what "similar" means."""

from importlib import import_module as _import_module
from types import ModuleType as _ModuleType

from likewise import testing
from likewise._async_client import AsyncCaseBase, AsyncClient, connect_async
from likewise._audit import Duplicates, Neighbour, Redundant, Suspect
from likewise._case_bases import Attribute, CaseBaseInfo, EmbeddingProgress
from likewise._cases import Synced
from likewise._client import CaseBase, Client, connect
from likewise._errors import (
    AlreadyExists,
    DeadlineExceeded,
    DoubtWarning,
    Error,
    FailedPrecondition,
    Internal,
    InvalidArgument,
    LeftOutWarning,
    NotFound,
    PermissionDenied,
    PinnedWarning,
    ResourceExhausted,
    SharedSchemaWarning,
    StaleWarning,
    Unauthenticated,
    Unavailable,
)
from likewise._evaluation import Live, LiveRun, Miss, Ratios, Report
from likewise._feedback import FeedbackIds, LeftOut, Outcome, Pair, Pick, Question, Ranking, Triplet
from likewise._hits import Contribution, Hit, Result
from likewise._in_process import open as open
from likewise._models import Comparison, Model, Profile, Standing
from likewise._reuse import Clustering, Prediction
from likewise._sources import Source

__version__ = "0.3.0"

# Not `open`, which would hide the built-in one after `from likewise import *`.
__all__ = [
    "AlreadyExists",
    "AsyncCaseBase",
    "AsyncClient",
    "Attribute",
    "CaseBase",
    "CaseBaseInfo",
    "Client",
    "Clustering",
    "Comparison",
    "Contribution",
    "DeadlineExceeded",
    "DoubtWarning",
    "Duplicates",
    "EmbeddingProgress",
    "Error",
    "FailedPrecondition",
    "FeedbackIds",
    "Hit",
    "Internal",
    "InvalidArgument",
    "LeftOut",
    "LeftOutWarning",
    "Live",
    "LiveRun",
    "Miss",
    "Model",
    "Neighbour",
    "NotFound",
    "Outcome",
    "Pair",
    "PermissionDenied",
    "Pick",
    "PinnedWarning",
    "Prediction",
    "Profile",
    "Question",
    "Ranking",
    "Ratios",
    "Redundant",
    "Report",
    "ResourceExhausted",
    "Result",
    "SharedSchemaWarning",
    "Source",
    "StaleWarning",
    "Standing",
    "Suspect",
    "Synced",
    "Triplet",
    "Unauthenticated",
    "Unavailable",
    "connect",
    "connect_async",
    "testing",
]


def __getattr__(name: str) -> _ModuleType:
    """These need more than the SDK does, so they are imported when they are first used."""
    if name in ("dask", "sklearn"):
        return _import_module(f"likewise.{name}")
    raise AttributeError(f"module 'likewise' has no attribute {name!r}")

"""What carries out each call of the contract, wherever its caller is."""

import threading
from collections.abc import Callable
from typing import Any

from likewise_server.api.access import ROLES
from likewise_server.api.rpc.audit import AuditCalls
from likewise_server.api.rpc.backup import BackupCalls
from likewise_server.api.rpc.cases import CaseCalls
from likewise_server.api.rpc.feedback import FeedbackCalls
from likewise_server.api.rpc.models import ModelCalls
from likewise_server.api.rpc.prediction import PredictionCalls
from likewise_server.api.rpc.retrieval import RetrievalCalls
from likewise_server.api.rpc.reuse import ReuseCalls
from likewise_server.engine import memory
from likewise_server.runtime import pacing
from likewise_server.service.service import Service

Method = Callable[..., Any]


def methods_of(service: Service, draining: threading.Event, *more: object) -> dict[str, Method]:
    """Finds for each call the adapter's method of the same name. A later adapter wins."""
    adapters = [
        CaseCalls(service),
        RetrievalCalls(service),
        PredictionCalls(service),
        BackupCalls(service),
        ReuseCalls(service),
        AuditCalls(service),
        FeedbackCalls(service),
        ModelCalls(service, draining),
        *more,
    ]
    return {name: getattr(each, name) for each in adapters for name in ROLES if hasattr(each, name)}


def carried_out(method: Method, *arguments: object) -> Any:
    pacing.begin_call()
    try:
        return memory.reserving(method, *arguments)
    finally:
        pacing.end_call()

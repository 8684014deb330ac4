"""The call that copies the store."""

from collections.abc import Iterator

from likewise.v1 import likewise_pb2 as pb
from likewise_server.service.service import Service


class BackupCalls:
    def __init__(self, service: Service) -> None:
        self._store = service.journal.store

    def Backup(self, request: pb.BackupRequest) -> Iterator[pb.BackupResponse]:
        return (pb.BackupResponse(data=chunk) for chunk in self._store.backup())

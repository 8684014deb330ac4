"""The free space of a data folder's disk, and a small reserve with which to free more."""

import errno
import os
import shutil
from contextlib import suppress
from pathlib import Path

from likewise_server.store.log import WriteKind

RESERVE = "reserve"

_RESERVE_BYTES = 2 << 20
# What each aim leaves of the reserve. Deletions add records, and must not use up a drop's room.
_KEPT_BYTES = {
    WriteKind.ADD: _RESERVE_BYTES,
    WriteKind.DELETE: _RESERVE_BYTES // 4,
    WriteKind.FREE: 0,
}
_TIGHT_BYTES = 16 << 20


class NoRoom(Exception):
    """A write would take room that deletions need."""


class DiskSpace:
    """The reserve is a file, so that no other program can take it. Its writers take turns."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._reserve = folder, folder / RESERVE
        self.has_hidden_limit = False  # such as a quota, which the free space does not show

    @property
    def free(self) -> int:
        return shutil.disk_usage(self._folder).free

    @property
    def is_tight(self) -> bool:
        return self.has_hidden_limit or self.free < _TIGHT_BYTES

    def open_to(self, aim: WriteKind) -> int:
        """The bytes that a write with this aim may take."""
        return self.free + max(size_of(self._reserve) - _KEPT_BYTES[aim], 0)

    def release(self, aim: WriteKind, needed: int) -> None:
        """Gives up only what the disk lacks of `needed`, since another program can take it."""
        size = size_of(self._reserve)
        lacking = size if self.has_hidden_limit else needed - self.free
        if (kept := max(size - lacking, _KEPT_BYTES[aim])) < size:
            os.truncate(self._reserve, kept)

    def note_refusal(self) -> None:
        """Call this when the file system has refused a write, before any space is given back."""
        self.has_hidden_limit |= self.free > _RESERVE_BYTES

    def refill(self) -> bool:
        """Takes back as much of the reserve as it can. False if the disk lacks room for it all."""
        try:
            while (missing := _RESERVE_BYTES - size_of(self._reserve)) > 0:
                with self._reserve.open("ab", buffering=0) as file:
                    file.write(os.urandom(missing))  # which no file system can compress
        except OSError as error:
            return error.errno not in (errno.ENOSPC, errno.EDQUOT)
        return True


def size_of(file: Path) -> int:
    with suppress(FileNotFoundError):
        return file.stat().st_size
    return 0

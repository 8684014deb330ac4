"""Tracks the free space on a data folder's disk, and keeps a reserve for deleting on a
full disk.
"""

import errno
import os
import shutil
from contextlib import suppress
from pathlib import Path

from likewise_server.store.log import WriteKind

RESERVE = "reserve"

_RESERVE_BYTES = 2 << 20
# How much of the reserve each kind of write must leave untouched. Deleting cases adds records to
# the log, so it must leave enough space for dropping a whole case base.
_KEPT_BYTES = {
    WriteKind.ADD: _RESERVE_BYTES,
    WriteKind.DELETE: _RESERVE_BYTES // 4,
    WriteKind.FREE: 0,
}
_TIGHT_BYTES = 16 << 20


class DiskFull(Exception):
    """The disk has no space for a write, apart from the reserve that is kept for deletions."""


class DiskSpace:
    """The free space and the reserve of one data folder.

    The reserve is a file, so that other programs cannot take its space. Only the holder of the
    store's write lock may change the reserve.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._reserve = folder, folder / RESERVE
        # True if a write was refused although the disk shows free space, as happens under a quota.
        self.has_hidden_limit = False

    @property
    def free(self) -> int:
        return shutil.disk_usage(self._folder).free

    @property
    def is_tight(self) -> bool:
        return self.has_hidden_limit or self.free < _TIGHT_BYTES

    def usable_by(self, write_kind: WriteKind) -> int:
        """How many bytes this kind of write may use: the free space and its part of the reserve."""
        return self.free + max(size_of(self._reserve) - _KEPT_BYTES[write_kind], 0)

    def release(self, write_kind: WriteKind, needed: int) -> None:
        """Shrinks the reserve until `needed` bytes are free, as far as this kind of write may.

        It releases no more than that, because another program could take the released space.
        """
        size = size_of(self._reserve)
        lacking = size if self.has_hidden_limit else needed - self.free
        if (kept := max(size - lacking, _KEPT_BYTES[write_kind])) < size:
            os.truncate(self._reserve, kept)

    def note_refusal(self) -> None:
        """Records that the file system refused a write, which shows a hidden limit if space is
        free.

        Call this before the failed write's space is given back.
        """
        self.has_hidden_limit |= self.free > _RESERVE_BYTES

    def refill(self) -> bool:
        """Grows the reserve back to its full size. Returns False if the disk is too full
        for that.
        """
        try:
            while (missing := _RESERVE_BYTES - size_of(self._reserve)) > 0:
                with self._reserve.open("ab", buffering=0) as file:
                    # Random bytes, because a file system could compress zeros.
                    file.write(os.urandom(missing))
        except OSError as error:
            return error.errno not in (errno.ENOSPC, errno.EDQUOT)
        return True


def size_of(file: Path) -> int:
    with suppress(FileNotFoundError):
        return file.stat().st_size
    return 0

"""The log's tables in PostgreSQL."""

import os
from functools import cached_property

from likewise_server.store.log import FORMAT_VERSION, Head
from likewise_server.store.migrations import migrate
from likewise_server.store.store import check_format
from likewise_server.store.tables import Damage, Tables

# How many commits keep their stamps. A replica that is further behind loads everything again.
_COMMITS_KEPT = 100_000

TABLES = f"""
CREATE TABLE head (revision bigint NOT NULL, stamp text NOT NULL, format integer NOT NULL);
INSERT INTO head VALUES (0, '', {FORMAT_VERSION});
CREATE TABLE commits (revision bigint PRIMARY KEY, stamp text NOT NULL);
CREATE TABLE log (
    revision bigint PRIMARY KEY, uid text NOT NULL, profile text NOT NULL, kind text NOT NULL,
    blob text, blob_size bigint NOT NULL, size bigint NOT NULL, crc bigint NOT NULL,
    body text NOT NULL
);
CREATE INDEX log_streams ON log (uid, profile, kind, size);
CREATE INDEX log_blobs ON log (blob);
CREATE TABLE chunks (
    blob text, number integer, crc bigint NOT NULL, data bytea NOT NULL,
    staged timestamptz NOT NULL DEFAULT now(), PRIMARY KEY (blob, number)
);
ALTER TABLE chunks ALTER data SET STORAGE EXTERNAL;
CREATE FUNCTION delete_chunks() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN DELETE FROM likewise.chunks WHERE blob = old.blob; RETURN NULL; END';
CREATE TRIGGER chunks_go_with_their_record AFTER DELETE ON log
    FOR EACH ROW EXECUTE FUNCTION delete_chunks();
CREATE TABLE replies (
    case_base text, request text, time double precision NOT NULL, reply text NOT NULL,
    rowid bigint GENERATED ALWAYS AS IDENTITY UNIQUE, PRIMARY KEY (case_base, request)
);
CREATE INDEX replies_by_time ON replies (time);
"""


class PostgresTables(Tables):
    """The log's tables in PostgreSQL, where each commit also gets a random stamp.

    A failover or a restore can take the database back to an earlier revision. A replica notices
    this when the database no longer has the stamp of the last commit that it applied.
    """

    @cached_property
    def head(self) -> Head:
        return self.read_head("")

    def read_head(self, locking: str) -> Head:
        row = self.db.execute(f"SELECT revision, stamp, format FROM head {locking}").fetchone()
        if row is None:
            raise Damage("it has no head")
        check_format("The database", row[2])
        self.format_version = row[2]
        return Head(*row[:2])

    @cached_property
    def format_version(self) -> int:
        self.read_head("")
        return self.format_version

    def set_format_version(self, version: int) -> None:
        self.db.execute("UPDATE head SET format = ?", (version,))
        self.format_version = version

    def begin_writing(self) -> None:
        """Locks the head's row, so that revisions become visible in order, and migrates the store.

        Every write checks for a migration, because a failover can take the database back to an
        older format.
        """
        self.head = self.read_head("FOR UPDATE")
        migrate(self)

    def holds(self, head: Head) -> bool:
        query = "SELECT 1 FROM commits WHERE revision = ? AND stamp = ?"
        return (
            not head.revision or head == self.head or bool(self.db.execute(query, head).fetchone())
        )

    def move_head(self, revision: int) -> None:
        self.head = Head(revision, os.urandom(8).hex())
        self.db.execute(
            "WITH moved AS (UPDATE head SET revision = ?, stamp = ?), "
            "noted AS (INSERT INTO commits VALUES (?, ?)) SELECT pg_notify('likewise', ?)",
            (*self.head, *self.head, f"{revision} {self.head.stamp}"),
        )

    def prune(self) -> None:
        super().prune()
        oldest = self.head.revision - _COMMITS_KEPT
        self.db.execute("DELETE FROM commits WHERE revision < ?", (oldest,))

"""The first release's database opens whole.

version-1.sql.gz is a dump of the SQLite file that `headroom demo` of commit 7e509f4 wrote in 95 seconds,
with one buffer written through the API.
"""

import gzip
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from capacity.domain.buffers.assessment import assess_buffers
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.objects import codec, kinds
from tests.support.headroom import run_headroom
from tests.support.snapshots import NOW


@pytest.fixture
def database(tmp_path):
    with closing(sqlite3.connect(tmp_path / "headroom.sqlite3")) as connection:
        connection.executescript(
            gzip.decompress(Path(__file__).with_name("version-1.sql.gz").read_bytes()).decode()
        )
        connection.row_factory = sqlite3.Row
        yield connection


def rows(database, table):
    return [dict(row) for row in database.execute(f"SELECT * FROM {table} ORDER BY 1")]


def test_every_row_is_there_after_the_migrations(database, tmp_path):
    listed = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
    tables = [name for (name,) in listed if name.startswith(("capacity_", "knox_", "auth_user"))]
    tables.remove("capacity_writefailure")  # Its rows are only the times at which to retry writes.
    before = {table: rows(database, table) for table in tables}

    done = run_headroom(tmp_path, "manage", "migrate", env={"HEADROOM_DATA_DIR": tmp_path})

    assert done.returncode == 0, done.stderr
    assert "scaled_by" in rows(database, "capacity_hpa")[0]
    for table, old in before.items():
        assert [{name: row[name] for name in old[0]} for row in rows(database, table)] == old, table


def test_its_mirror_gives_the_sizes_that_it_had(database):
    stored = [(kinds.BY_NAME[row["kind"]], row["body"]) for row in rows(database, "capacity_mirroredobject")]
    snapshot = Snapshot((kind, codec.decode(body, kind.struct)) for kind, body in stored if body)

    sizes = {each.result.buffer.name: each.result.replicas for each in assess_buffers(snapshot, NOW).verdicts}

    unscheduled = [row for row in rows(database, "capacity_buffer") if not row["schedule"]]
    assert len(unscheduled) > 5
    assert {row["name"]: sizes[row["name"]] for row in unscheduled} == {
        row["name"]: row["replicas"] for row in unscheduled
    }

"""A real PostgreSQL on loopback, which lasts as long as its `with` block."""

import os
import secrets
import shutil
import signal
import subprocess
from functools import cache
from unittest import mock

import psycopg

from capacity.local.binaries import find_program
from capacity.local.processes import Processes, free_port
from tests.support.waiting import eventually

_IS_ROOT = os.geteuid() == 0
_NOBODY = 65534
# PostgreSQL refuses to run as root.
UNPRIVILEGED = (
    ["setpriv", f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups", "--pdeathsig=keep"]
    if _IS_ROOT
    else []
)


def pytest_collection_modifyitems(items):
    """The run on PostgreSQL leaves out what takes long and tells nothing about the database."""
    if os.environ.get("HEADROOM_TEST_DATABASE") == "postgresql":
        items[:] = [item for item in items if not {"browser", "sandbox"} & set(item.fixturenames)]


@cache
def server_program():
    # No other user can read root's own cache.
    with mock.patch.dict(os.environ, {"HEADROOM_CACHE_DIR": "/var/cache/headroom"} if _IS_ROOT else {}):
        return find_program("postgres")


class Postgres:
    def __init__(self):
        self.port, self.password = free_port(), secrets.token_hex(12)
        self.url = f"postgres://headroom:{self.password}@127.0.0.1:{self.port}/postgres"
        self._processes = Processes()

    def __enter__(self):
        folder = self._processes.scratch
        try:
            (folder / "password").write_text(self.password)
            if _IS_ROOT:
                for path in (folder, folder / "password"):
                    shutil.chown(path, _NOBODY, _NOBODY)
            options = ["--username=headroom", "--pwfile=password", "--auth=scram-sha-256", "--no-sync"]
            initdb = [server_program().with_name("initdb"), *options, "--encoding=UTF8", "--locale=C"]
            subprocess.run([*UNPRIVILEGED, *initdb, "data"], cwd=folder, check=True, stdout=subprocess.PIPE)
            settings = ["-h", "127.0.0.1", "-p", self.port, "-k", "", "-F"]
            server = [*UNPRIVILEGED, server_program(), "-D", "data", *settings]
            self._processes.start("postgres", server, cwd=folder, log=folder / "log")
            eventually(self._answers)
        except BaseException:
            self._processes.stop()
            raise
        return self

    def __exit__(self, *_):
        self.crash()
        self._processes.stop()

    def crash(self):
        """End every session at once, without a checkpoint."""
        self._processes["postgres"].send_signal(signal.SIGQUIT)
        self._processes["postgres"].wait(30)

    def recover(self):
        self._processes.restart("postgres")
        eventually(self._answers)

    def set_read_only(self, is_read_only):
        self.query(f"ALTER SYSTEM SET default_transaction_read_only = {is_read_only}")
        self.query("SELECT pg_reload_conf()")

    def query(self, sql, *params):
        with psycopg.connect(self.url, autocommit=True, connect_timeout=5) as connection:
            cursor = connection.execute(sql, params or None)
            return cursor.fetchall() if cursor.description else []

    def _answers(self):
        try:
            return self.query("SELECT 1")
        except psycopg.OperationalError as error:
            raise AssertionError(f"{error}\n{(self._processes.scratch / 'log').read_text()}") from None

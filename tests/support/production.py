"""Headroom as it is deployed: each kind of process twice, on PostgreSQL and Redis."""

import json
import re
import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import requests

from capacity.local.certificates import write_certificate
from capacity.local.processes import free_port
from capacity.local.redis_server import start_redis
from tests.support import headroom
from tests.support.postgres import Postgres
from tests.support.waiting import eventually

NAMES = [f"{kind}-{twin}" for kind in ("web", "webhook", "watch", "worker", "beat") for twin in (1, 2)]
_SIGN_UP = """
from capacity.access.accounts import create_first_admin, issue_token
print(*(login := create_first_admin()), issue_token(User.objects.get(username=login[0]), "test"))
"""


class Production(headroom.Headroom):
    """Requests go to web-1, and admissions to webhook-1. `processes` holds "redis" beside NAMES."""

    def __init__(self, directory, sandbox, kubeconfigs, allow):
        super().__init__(directory, sandbox)
        self.processes, self.postgres = self._processes, Postgres()
        self._ports = {name: free_port() for name in NAMES} | {"web-1": self.port}
        self.twin_url = f"http://127.0.0.1:{self._ports['web-2']}"
        parts = ("clusters", "users", "contexts")
        merged = {part: [entry for each in kubeconfigs for entry in each[part]] for part in parts}
        (directory / "kubeconfig").write_text(json.dumps(merged))
        write_certificate(directory, "127.0.0.1")
        self._env = {
            "HEADROOM_PRODUCTION": "true",
            "HEADROOM_PLAIN_HTTP": "true",
            "HEADROOM_SECRET_KEY": secrets.token_hex(32),
            "HEADROOM_ALLOWED_HOSTS": "127.0.0.1",
            "HEADROOM_DATABASE_URL": self.postgres.url,
            "HEADROOM_KUBECONFIG": directory / "kubeconfig",
            "HEADROOM_CONTEXT": ",".join(each["name"] for each in merged["contexts"]),
            "HEADROOM_ALLOW": allow,
            "HEADROOM_WEBHOOK_URL": f"https://127.0.0.1:{self._ports['webhook-1']}",
            "HEADROOM_WEBHOOK_CERT_DIR": directory,
        }

    def __enter__(self):
        with ExitStack() as stack:
            stack.enter_context(self.postgres)
            stack.callback(self._stop_all)
            self._env["HEADROOM_REDIS_URL"] = self.redis_url = start_redis(self.processes)
            # As replicas do, both migrate at once.
            with ThreadPoolExecutor() as pool:
                for done in pool.map(lambda _: self.run("manage", "migrate"), range(2)):
                    assert done.returncode == 0, done.stderr
            self.log.touch()
            headroom._reported.append(self)
            for name in NAMES:
                kind = name.partition("-")[0]
                port = {"HEADROOM_WEBHOOK_PORT" if kind == "webhook" else "HEADROOM_PORT": self._ports[name]}
                env = headroom.environment(self.directory, **self._env | port)
                self.processes.start(name, [self.executable, kind], env=env, log=self.log, cwd=self.directory)
            done = self.run("manage", "shell", "--verbosity=0", "--command", _SIGN_UP)
            assert done.returncode == 0, done.stderr
            *self._login, self._tokens["admin"] = done.stdout.split()[-3:]
            self.wait_until_serving()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    @property
    def is_running(self):
        return bool(self.processes._children)

    def wait_until_serving(self):
        eventually(self._assert_ready, headroom.START_SECONDS)

    def sign_in(self):
        """A browser's session."""
        session = requests.Session()
        session.trust_env = False
        form = session.get(f"{self.url}/", timeout=30)
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', form.text)[1]
        fields = {"username": self._login[0], "password": self._login[1], "csrfmiddlewaretoken": token}
        reply = session.post(form.url, fields, timeout=30)
        assert (reply.status_code, reply.url) == (200, f"{self.url}/"), " ".join(reply.text.split())[-600:]
        return session

    def resident_mebibytes(self, name):
        """With its children, as gunicorn serves from one."""
        leader = self.processes[name].pid
        family = [leader, *(pid for pid, parent in headroom.live_processes().items() if parent == leader)]
        statuses = (Path(f"/proc/{pid}/status").read_text() for pid in family)
        return sum(int(re.search(r"VmRSS:\s+(\d+)", each)[1]) for each in statuses) / 1024

    def _stop_all(self):
        for name in self.processes._children:
            self.processes[name].kill()
        self.processes.stop()

"""What production puts around Headroom: PgBouncer, Redis with TLS, a load balancer, a newer Python."""

import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import pytest
import yaml

from capacity.local.binaries import Program, find_program
from capacity.local.certificates import write_certificate
from capacity.local.processes import Processes, free_port
from sandbox.cluster import Sandbox
from tests.node.images import unpack_debian
from tests.support.chart import ROOT
from tests.support.headroom import Headroom, run_headroom
from tests.support.manifests import buffer, node, pod_template
from tests.support.postgres import UNPRIVILEGED, Postgres
from tests.support.waiting import eventually

pytestmark = pytest.mark.sandbox

BOTH_CLIENTS = """
from capacity.redis import redis_client
from capacity.site.celery import app
for attempt in (redis_client().ping, lambda: app.connection().ensure_connection(max_retries=0)):
    try: attempt(); print("connected")
    except Exception as error: print("refused" if "certificate verify failed" in str(error) else error)
"""


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="module")
def redis():
    """Its port, and the folder of its certificate."""
    with Processes() as processes:
        port, folder = free_port(), processes.scratch
        write_certificate(folder, "127.0.0.1")
        tls = [
            "--tls-port",
            port,
            "--tls-cert-file",
            "tls.crt",
            "--tls-key-file",
            "tls.key",
            "--tls-auth-clients",
            "no",
        ]
        server = [find_program("redis-server"), "--bind", "127.0.0.1", "--port", 0, "--save", "", *tls]
        processes.start("redis", server, cwd=folder, log=folder / "log")
        eventually(lambda: is_listening(port))
        yield port, folder


@pytest.fixture(scope="module")
def pooled():
    """The URL of PgBouncer in transaction mode, with fewer server connections than Headroom has clients."""
    if not shutil.which("apt-get"):
        pytest.skip("PgBouncer is taken from Debian's packages")
    debian = unpack_debian("pgbouncer", "pgbouncer libevent-2.1-7 libc-ares2")
    with Postgres() as postgres, Processes(grace=0.2) as processes:
        port, folder = free_port(), processes.scratch
        folder.chmod(0o755)
        (folder / "users").write_text(f'"headroom" "{postgres.password}"')
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\npostgres = host=127.0.0.1 port={postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_file = users\nauth_type = scram-sha-256\n"
            "pool_mode = transaction\ndefault_pool_size = 4\nserver_round_robin = 1\n"
        )
        env = {"LD_LIBRARY_PATH": str(next((debian / "usr/lib").glob("*-linux-gnu")))}
        command = [*UNPRIVILEGED, debian / "usr/sbin/pgbouncer", "pgbouncer.ini"]
        processes.start("pgbouncer", command, env=env, cwd=folder, log=folder / "log")
        eventually(lambda: is_listening(port))
        yield postgres.url.replace(f":{postgres.port}/", f":{port}/"), postgres


@pytest.fixture(scope="module")
def python_313(tmp_path_factory):
    """The command, installed on that Python."""
    folder, uv = tmp_path_factory.mktemp("python"), Path(sys.executable).with_name("uv")
    subprocess.run(
        [uv, "venv", "-q", "--python", find_program("python3", Program("python", "3.13.*")), folder],
        check=True,
    )
    install = [uv, "pip", "install", "-q", "--python", folder, "--no-deps", "-r", "requirements.txt", "."]
    subprocess.run(install, cwd=ROOT, check=True)
    return folder / "bin" / "headroom"


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    """Like an older EKS cluster's, its certificate lacks identifiers that Python 3.13 insists on."""
    folder = tmp_path_factory.mktemp("sandbox")
    (folder / "extensions").write_text("subjectAltName=DNS:old.example\nauthorityKeyIdentifier=none\n")
    script = """
        openssl req -x509 -newkey rsa:2048 -nodes -keyout ca.key -out ca.crt -subj /CN=kubernetes
        openssl req -newkey rsa:2048 -nodes -keyout old.key -subj /CN=server | openssl x509 -req -CA ca.crt \\
            -CAkey ca.key -out old.crt -extfile extensions
    """
    subprocess.run(["bash", "-ec", script], cwd=folder, check=True, capture_output=True)
    flags = [f"--tls-sni-cert-key={folder}/old.crt,{folder}/old.key"]
    with Sandbox(folder, controllers=False, api_flags=flags) as box:
        kubeconfig = yaml.safe_load(box.kubeconfig.read_text())
        old = {"certificate-authority": str(folder / "ca.crt"), "tls-server-name": "old.example"}
        kubeconfig["clusters"][0]["cluster"] |= old
        box.kubeconfig.write_text(yaml.safe_dump(kubeconfig))
        yield box


@pytest.mark.parametrize(
    ("host", "trusts", "outcome"),
    [("127.0.0.1", True, "connected"), ("127.0.0.1", False, "refused"), ("localhost", True, "refused")],
)
def test_every_redis_client_verifies_the_certificate_and_its_name(redis, tmp_path, host, trusts, outcome):
    port, folder = redis
    env = {"HEADROOM_REDIS_URL": f"rediss://{host}:{port}/0" + f"?ssl_ca_certs={folder}/tls.crt" * trusts}
    done = run_headroom(tmp_path, "-c", BOTH_CLIENTS, executable=sys.executable, env=env)
    assert done.stdout.splitlines() == [outcome] * 2, done.stderr


def test_it_works_on_python_313_through_pgbouncer_and_redis_with_tls(
    sandbox, python_313, pooled, redis, tmp_path
):
    (database_url, postgres), (port, folder) = pooled, redis
    env = {
        "HEADROOM_DATABASE_URL": database_url,
        "HEADROOM_REDIS_URL": f"rediss://127.0.0.1:{port}/0?ssl_ca_certs={folder}/tls.crt",
    }
    headroom = Headroom(tmp_path, sandbox, allow="reconcile", env=env, executable=python_313)
    with ThreadPoolExecutor() as pool:
        migrations = [*pool.map(lambda _: headroom.run("manage", "migrate", "--skip-checks"), range(2))]
    assert [each.stderr for each in migrations if each.returncode] == []
    assert postgres.query("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'") == [(0,)]
    assert (
        postgres.query("SHOW statement_timeout")
        == postgres.query("SHOW idle_in_transaction_session_timeout")
        == [("30s",)]
    )

    for manifest in (node("only", cpu=4), pod_template(), buffer(template="shape", replicas=2)):
        sandbox.api.create(manifest)
    with headroom:
        headroom.wait_for_buffer("default", "spare", ready_replicas=2)
        # A load balancer sends its next request on a connection that has been idle all this while.
        with closing(HTTPConnection("127.0.0.1", headroom.port, timeout=30)) as idle:
            idle.request("GET", "/healthz")
            assert idle.getresponse().read()
            for replicas in range(3, 6):
                sandbox.api.patch("CapacityBuffer", "spare", {"spec": {"replicas": replicas}})
                headroom.wait_for_buffer("default", "spare", replicas=replicas)
            idle.sock.settimeout(5)
            with pytest.raises(TimeoutError):  # gunicorn's default closes it after 2 s.
                idle.sock.recv(1)
    assert "Traceback" not in headroom.output
    assert "waits for the database" not in headroom.output

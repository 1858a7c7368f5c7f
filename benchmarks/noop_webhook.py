"""A webhook that allows every pod, on the same server as Headroom's. Arguments: its port and its folder."""

import sys
from wsgiref.types import StartResponse, WSGIEnvironment

import msgspec

from capacity.cli.gunicorn_server import Server


class _Request(msgspec.Struct):
    uid: str


class _Review(msgspec.Struct):
    request: _Request


def allow(environ: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
    uid = msgspec.json.decode(environ["wsgi.input"].read(), type=_Review).request.uid
    review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
    body = msgspec.json.encode(review | {"response": {"uid": uid, "allowed": True}})
    start_response("200 OK", [("Content-Type", "application/json"), ("Content-Length", str(len(body)))])
    return [body]


if __name__ == "__main__":
    port, folder = sys.argv[1:]
    files = {"certfile": f"{folder}/tls.crt", "keyfile": f"{folder}/tls.key"}
    Server(lambda: allow, bind=f"127.0.0.1:{port}", threads=32, keepalive=120, **files).run()

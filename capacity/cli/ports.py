"""Addresses to listen on, and a clear error where one is taken."""

import socket

from capacity.config import config
from capacity.errors import HeadroomError


def address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def require_free_port(host: str, port: int, flag: str = "--port or --host") -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise HeadroomError(
            f"cannot listen on {address(host, port)} ({cause}): choose another with {flag}"
        ) from error


def require_metrics_port() -> None:
    if config().metrics_port == config().port:
        raise HeadroomError("HEADROOM_METRICS_PORT is the dashboard's port: set it to another")
    if config().metrics_port:
        require_free_port(config().host, config().metrics_port, "HEADROOM_METRICS_PORT")

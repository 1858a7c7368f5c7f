from collections.abc import Callable
from typing import Any

from gunicorn.app.base import BaseApplication

from capacity.site.logs import logging_config


class Server(BaseApplication):
    """One worker with threads. It loads the application after the fork, so that may start threads too."""

    def __init__(self, load: Callable[[], Any], **options: object) -> None:
        self._load = load
        self._options = {
            "worker_class": "gthread",
            "graceful_timeout": 2,
            "logconfig_dict": logging_config(),
            "control_socket_disable": True,
            **options,
        }
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        return self._load()

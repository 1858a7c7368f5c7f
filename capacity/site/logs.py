from typing import Any

from capacity.config import config


def logging_config() -> dict[str, Any]:
    """For `logging.config.dictConfig`, in every process."""
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
        "root": {"handlers": ["stderr"], "level": "WARNING"},
        "loggers": {"capacity": {"level": config().log_level}, "django.request": {"level": "ERROR"}},
    }

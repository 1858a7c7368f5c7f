"""Imports what Headroom's processes import, so that Python stores its bytecode. The Dockerfile runs it."""

import os
import pkgutil
import sys
import tempfile
from importlib import import_module

import django

sys.dont_write_bytecode = False
os.environ |= {"DJANGO_SETTINGS_MODULE": "capacity.site.settings", "HEADROOM_DATA_DIR": tempfile.mkdtemp()}
os.environ["HEADROOM_DATABASE_URL"] = "postgres://unused/unused"
django.setup()
for package in map(import_module, ("capacity", "api", "dashboard")):
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        if not module.name.endswith("__main__"):
            import_module(module.name)
for name in ("celery.bin.celery", "celery.apps.worker", "kombu.transport.redis", "gunicorn.workers.gthread"):
    import_module(name)

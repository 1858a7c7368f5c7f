import json
from datetime import timedelta

import pytest
from django.utils import timezone

from capacity.config import config
from capacity.domain.objects import kinds
from capacity.engine.powers import hold_powers
from capacity.kube.reading import read_object
from capacity.mirror.rows import delete_unlisted, row_of, write_rows
from tests.support import rows
from tests.support.engine import own


@pytest.fixture
def run(scripted, db, requested, monkeypatch):
    """The owner of a scripted cluster that takes writes, with every power."""
    monkeypatch.setenv("HEADROOM_ALLOW", "all")
    config.cache_clear()
    scripted.takes_writes = True
    now = timezone.now()
    cluster = rows.cluster(
        "scripted", listed_at=now, installation="first", first_wanted_at=now - timedelta(hours=1)
    )
    hold_powers(owner := own(cluster))
    return owner


@pytest.fixture
def sync(scripted, run):
    """Puts these manifests into the scripted cluster, and mirrors all that it has."""

    def mirror(*manifests):
        for manifest in manifests:
            kind = kinds.BY_NAME[manifest["kind"]]
            scripted.put(
                kind.plural,
                manifest,
                manifest["metadata"].get("uid") or f"{kind.name}-{manifest['metadata']['name']}",
            )
        for kind in kinds.WATCHED:
            found = [
                row_of(read_object(kind, json.dumps(each).encode()))
                for each in [*scripted.objects[kind.plural].values()]
            ]
            write_rows(run.cluster, kind, found)
            delete_unlisted(run.cluster, kind, {each.uid for each in found})

    return mirror

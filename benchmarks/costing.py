"""The Cost page over a month in which each buffer's fit changes every half hour."""

from datetime import timedelta
from statistics import median

from django.test import Client
from django.utils import timezone

from benchmarks.measuring import timed
from capacity.history.cost_totals import sum_costs
from capacity.models import BufferSample, PruningProgress
from tests.support import engine, rows


def measure(buffers: int) -> None:
    """In a process that has Django and an empty database. It prints the page's seconds."""
    now, cluster = timezone.now(), rows.cluster()
    rows.observed(cluster, now - timedelta(days=31), now)
    alike = {"state": "short", "replicas": 4, "chunk_cpu": 500, "chunk_memory": 2**30}
    for index in range(buffers):
        place = {"cluster": cluster, "namespace": "shop", "name": rows.buffer(cluster, f"b{index}").name}
        BufferSample.objects.bulk_create(
            BufferSample(**place, **alike, at=now - timedelta(minutes=30 * step), ready_replicas=step % 4)
            for step in range(31 * 48, 0, -1)
        )
    while not PruningProgress.objects.filter(summed_until__gt=now - timedelta(minutes=76)).exists():
        sum_costs(engine.own(cluster))
    client = Client(SERVER_NAME="localhost")
    client.force_login(rows.user())

    def read() -> None:
        text = client.get("/cost/?range=30d").text
        assert 'id="truncated"' not in text
        assert "b1" in text

    print(median(timed(read) for _ in range(9)))

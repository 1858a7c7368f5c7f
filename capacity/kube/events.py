"""The Events of the node autoscalers."""

from collections.abc import Iterable
from itertools import islice

from capacity.domain.objects.pools import Event
from capacity.kube.client import Client
from capacity.kube.paths import api_path
from capacity.kube.reading import decode_answer, list_raw

_MOST_PAGES = 20


def events_from(client: Client, sources: Iterable[str], namespace: str = "") -> list[Event]:
    path = api_path("v1", "events", namespace)
    return [
        decode_answer(item, Event)
        for source in sources
        for items, _ in islice(list_raw(client, path, {"fieldSelector": f"source={source}"}), _MOST_PAGES)
        for item in items
    ]

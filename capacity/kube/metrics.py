"""Polls the three metrics APIs. None of them can be watched."""

from contextlib import suppress

import msgspec

from capacity.domain import selectors
from capacity.domain.hpa.readings import Reading, Sample
from capacity.domain.objects import codec
from capacity.domain.objects.hpas import MetricSpec
from capacity.domain.objects.meta import Slim, TargetRef, Time, group_of
from capacity.domain.objects.metrics import PodMetrics
from capacity.domain.quantity import Quantity
from capacity.kube.client import Client, KubeError, Query
from capacity.kube.discovery import discover, served_versions
from capacity.kube.paths import api_path
from capacity.kube.reading import list_raw

_CUSTOM, _EXTERNAL = "custom.metrics.k8s.io", "external.metrics.k8s.io"


class _Value(Slim):
    value: Quantity
    described_object: TargetRef | None = None
    timestamp: Time | None = None


class _Values(Slim):
    items: list[_Value] = []


def read_pod_metrics(client: Client, namespace: str) -> tuple[dict[str, PodMetrics], str]:
    """By pod name, or else why there are none."""
    found = {}
    try:
        for items, _ in list_raw(client, api_path("metrics.k8s.io/v1beta1", "pods", namespace)):
            for item in items:
                with suppress(msgspec.ValidationError):  # That pod has no sample.
                    metrics = codec.decode(item, PodMetrics)
                    found[metrics.name] = metrics
    except KubeError as error:
        return {}, _unavailable("metrics.k8s.io", error)
    return found, ""


class MetricReader:
    """Pods, Object and External metrics. It remembers, for one round, which APIs are served."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._served: dict[str, str | KubeError] = {}

    def read(self, namespace: str, metric: MetricSpec, pods: selectors.Selector) -> Reading:
        group = _EXTERNAL if metric.type == "External" else _CUSTOM
        served = self._api_version(group)
        if isinstance(served, KubeError):
            return Reading(unavailable=_unavailable(group, served))
        try:
            values = codec.decode(
                self._client.get(*self._request(served, namespace, metric, pods)), _Values
            ).items
        except KubeError as error:
            if error.status in (0, 401, 403, 429):
                return Reading(unavailable=_unavailable(group, error))
            return Reading(error=str(error))
        except msgspec.DecodeError as error:
            return Reading(error=f"{group} gave a malformed answer: {error}")
        keys = (
            each.described_object.name if each.described_object else str(index)
            for index, each in enumerate(values)
        )
        return Reading(
            {key: Sample(each.value.milli, each.timestamp) for key, each in zip(keys, values, strict=True)}
        )

    def _api_version(self, group: str) -> str | KubeError:
        if group not in self._served:
            try:
                self._served[group] = served_versions(self._client, group)[0]
            except KubeError as error:
                self._served[group] = error
        return self._served[group]

    def _request(
        self, api_version: str, namespace: str, metric: MetricSpec, pods: selectors.Selector
    ) -> tuple[str, Query]:
        source = metric.source
        name, described = source.metric.name, source.described_object or TargetRef()
        narrowed = (
            selectors.to_text(selectors.from_label_selector(source.metric.selector))
            if source.metric.selector
            else ""
        )
        if metric.type == "External":
            return api_path(api_version, name, namespace), {"labelSelector": narrowed}
        query = {"metricLabelSelector": narrowed}
        if metric.type == "Pods":
            return api_path(api_version, "pods", namespace, "*", name), query | {
                "labelSelector": selectors.to_text(pods)
            }
        if described.kind == "Namespace":
            return api_path(api_version, "metrics", namespace, name), query
        group = group_of(described.api_version)
        resource = f"{discover(self._client, group, described.kind).plural}.{group}".rstrip(".")
        return api_path(api_version, resource, namespace, described.name, name), query


def _unavailable(group: str, error: KubeError) -> str:
    if error.status == 404:
        return f"the cluster does not serve {group}"
    return f"Headroom may not read {group}" if error.status == 403 else f"{group} does not answer: {error}"

import pytest

from capacity.domain.boost.surroundings import (
    NodePool,
    cluster_autoscaler_can_grow,
    karpenter_can_grow,
    other_boosters,
)
from capacity.domain.objects.boosts import MutatingWebhookConfiguration
from capacity.domain.objects.codec import convert
from tests.domain.boost.boosted import at

STATUS = """
time: {time}
autoscalerStatus: {state}
clusterWide: {{health: {{status: {health}}}}}
nodeGroups:
- health: {{cloudProviderTarget: {size}, minSize: 0, maxSize: 3}}
  scaleUp: {{status: {scale_up}}}
"""
USUAL = {
    "time": "2026-01-01 00:00:00.546750398 +0000 UTC",
    "state": "Running",
    "health": "Healthy",
    "size": 2,
    "scale_up": "NoActivity",
}


@pytest.mark.parametrize(
    ("changes", "can_grow"),
    [
        ({}, True),
        ({"time": "2025-12-31 19:00:00 -0500 EST"}, True),
        ({"size": 3}, False),
        ({"scale_up": "Backoff"}, False),
        ({"health": "Unhealthy"}, False),
        ({"state": "Initializing"}, None),
        ({"time": "2025-12-31 23:50:00.1 +0000 UTC"}, None),
        ({"time": "soon"}, None),
    ],
)
def test_cluster_autoscalers_status_says_whether_it_can_grow(changes, can_grow):
    assert cluster_autoscaler_can_grow(STATUS.format(**USUAL | changes), at(10)) is can_grow


@pytest.mark.parametrize("text", ["", "{", "just text", "[" * 5000], ids=range(4))
def test_an_unreadable_status_counts_as_no_autoscaler(text):
    assert cluster_autoscaler_can_grow(text, at(0)) is None


@pytest.mark.parametrize(
    ("pools", "can_grow"),
    [
        ([], None),
        ([{}], True),
        ([{"spec": {"limits": {"cpu": 10}}, "status": {"resources": {"cpu": "8"}}}], True),
        ([{"spec": {"limits": {"cpu": 10}}, "status": {"resources": {"cpu": "12"}}}], False),
        ([{"spec": {"limits": {"cpu": "0"}}}], False),
        ([{"spec": {"replicas": 2}}], False),
        ([{"status": {"conditions": [{"type": "Ready", "status": "False"}]}}], False),
        ([{"spec": {"replicas": 2}}, {}], True),
    ],
)
def test_karpenter_can_grow_while_a_pool_is_under_its_limits(pools, can_grow):
    assert karpenter_can_grow([convert(each, NodePool) for each in pools]) is can_grow


@pytest.mark.parametrize(
    ("webhook", "resource", "found"),
    [
        ("vpa.k8s.io", "pods", {"vpa"}),
        ("cpuboost.autoscaling.x-k8s.io", "pods", {"startup-cpu-boost"}),
        ("vpa.k8s.io", "verticalpodautoscalers", set()),
        ("sidecars.example.com", "pods", set()),
    ],
)
def test_other_boosters_are_known_by_their_webhooks_on_pods(webhook, resource, found):
    document = {
        "metadata": {"name": "any"},
        "webhooks": [{"name": webhook, "rules": [{"resources": [resource]}]}],
    }
    assert other_boosters([convert(document, MutatingWebhookConfiguration)]) == found

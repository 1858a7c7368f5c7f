import pytest

from capacity.domain.admission.quotas import QuotaFit, applies_to
from tests.support.manifests import buffer, pod, pod_template
from tests.support.snapshots import object_of, results_of


def quota(hard, used=None, name="quota", namespace="default", **spec):
    return {
        "apiVersion": "v1",
        "kind": "ResourceQuota",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"hard": hard, **spec},
        "status": {"hard": hard, "used": used} if used else {},
    }


def size_under(*quotas, **shape):
    return results_of(pod_template(**shape), buffer(template="shape", replicas=10), *quotas)["spare"].size


def test_every_quota_that_admits_too_few_is_named_the_tightest_first():
    size = size_under(
        quota({"cpu": "8"}, name="a"),
        quota({"requests.memory": "4Gi", "cpu": "9"}, {"requests.memory": "1Gi"}, name="b"),
        quota({"cpu": "10"}, name="roomy"),
        quota({"cpu": "0"}, namespace="elsewhere"),
        memory="1Gi",
    )

    assert size.replicas == 3
    assert size.quotas == (QuotaFit("b", "requests.memory", 3), QuotaFit("a", "cpu", 8))


def test_an_overdrawn_quota_leaves_zero():
    assert size_under(quota({"cpu": "2"}, {"cpu": "5"})).replicas == 0


@pytest.mark.parametrize(("key", "fits"), [("pods", 3), ("count/pods", 3), ("limits.cpu", 1)])
def test_other_keys_do_not_size_the_buffer_but_are_reported(key, fits):
    size = size_under(quota({key: "4"}, {key: "1"}), limits={"cpu": "2"})

    assert (size.replicas, size.limited_by_quota) == (10, False)
    assert size.blocking_quota == QuotaFit("quota", key, fits)


def test_the_oldest_buffer_reserves_first():
    old, new = buffer("z", template="shape", replicas=4), buffer("a", template="shape", replicas=4)
    old["metadata"]["creationTimestamp"] = "2026-01-01T00:00:00Z"
    new["metadata"]["creationTimestamp"] = "2026-01-02T00:00:00Z"

    results = results_of(new, old, pod_template(), quota({"cpu": "5"}))

    assert (results["z"].replicas, results["a"].replicas) == (4, 1)


def test_a_chunk_is_never_terminating():
    assert size_under(quota({"cpu": "1"}, scopes=["Terminating"]), activeDeadlineSeconds=5).replicas == 10
    assert size_under(quota({"cpu": "1"}, scopes=["NotTerminating"]), activeDeadlineSeconds=5).replicas == 1


def by_class(operator, *values):
    expression = {"scopeName": "PriorityClass", "operator": operator, "values": list(values)}
    return {"scopeSelector": {"matchExpressions": [expression]}}


def preferring(**scope):
    terms = [{"weight": 1, "podAffinityTerm": {"topologyKey": "zone", **scope}}]
    return {"affinity": {"podAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": terms}}}


@pytest.mark.parametrize(
    ("scope", "shape", "applies"),
    [
        ({"scopes": ["BestEffort"]}, {}, False),
        ({"scopes": ["NotBestEffort"]}, {"cpu": None, "memory": "1Gi"}, True),
        ({"scopes": ["NotBestEffort", "Unheard"]}, {}, False),
        (by_class("Exists"), {}, False),
        (by_class("DoesNotExist"), {}, True),
        (by_class("NotIn", "high"), {"priorityClassName": "high"}, False),
        ({"scopes": ["CrossNamespacePodAffinity"]}, preferring(namespaceSelector={}), True),
        ({"scopes": ["CrossNamespacePodAffinity"]}, preferring(), False),
    ],
)
def test_every_scope_must_match(scope, shape, applies):
    assert applies_to(object_of(quota({}, **scope)), object_of(pod(**shape)).spec) is applies

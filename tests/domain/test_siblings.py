import pytest

from capacity.domain.cluster.siblings import Siblings
from capacity.domain.fit.demand import demand_of_pod
from tests.support.manifests import pod
from tests.support.snapshots import object_of

RESIZING = {"containerStatuses": [{"name": "main", "resources": {"requests": {"cpu": "3"}}}]}


def replica(name, **options):
    manifest = pod(name, **{"labels": {"app": "web"}, "nodeName": name} | options)
    manifest["metadata"]["ownerReferences"] = [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web"}]
    return object_of(manifest)


def test_equal_pods_hold_their_parts_once():
    siblings, first, second = Siblings(), replica("a"), replica("b")

    assert siblings.adopt(first) is siblings.adopt(second)
    assert second.spec.containers is first.spec.containers
    assert second == replica("b")


@pytest.mark.parametrize(
    "difference",
    [{"cpu": 2}, {"labels": {"app": "other"}}, {"status": RESIZING}, {"nodeSelector": {"a": "b"}}],
)
def test_a_pod_that_differs_keeps_what_is_its_own(difference):
    siblings, other = Siblings(), replica("b", **difference)
    siblings.adopt(replica("a"))

    assert siblings.adopt(other) == demand_of_pod(replica("b", **difference))
    assert other == replica("b", **difference)

import pytest

from capacity.domain.objects.requests import pod_requests, spec_limits
from tests.support.manifests import container, pod
from tests.support.snapshots import object_of

SIDECAR = container("sidecar", cpu="500m", restartPolicy="Always")
INIT = container("init", cpu="2")


@pytest.mark.parametrize(
    ("spec", "milli"),
    [
        ({"containers": [container("a"), container("b", cpu="250m")]}, 1250),
        ({"initContainers": [INIT, container("second", cpu="3")]}, 3000),
        ({"initContainers": [SIDECAR]}, 1500),
        ({"initContainers": [SIDECAR, INIT]}, 2500),
        ({"initContainers": [INIT, SIDECAR]}, 2000),
        ({"resources": {"requests": {"cpu": "3"}}, "overhead": {"cpu": "100m"}}, 3100),
        ({"resources": {"requests": {"memory": "1Gi"}}}, 1000),
    ],
)
def test_a_pod_asks_for_its_peak(spec, milli):
    assert pod_requests(object_of(pod(**spec)))["cpu"] == milli


@pytest.mark.parametrize(
    ("desired", "allocated", "actual", "reason", "milli"),
    [(3, 1, 2, "Deferred", 3000), (1, 3, 2, "", 3000), (1, 2, 3, "", 3000), (64, 1, 2, "Infeasible", 2000)],
)
def test_a_resizing_pod_takes_the_largest_amount_that_it_may_hold(desired, allocated, actual, reason, milli):
    main = {
        "name": "main",
        "allocatedResources": {"cpu": allocated},
        "resources": {"requests": {"cpu": actual}},
    }
    conditions = [{"type": "PodResizePending", "status": "True", "reason": reason}] if reason else []
    resizing = pod(cpu=desired, status={"containerStatuses": [main], "conditions": conditions})

    assert pod_requests(object_of(resizing)) == {"cpu": milli}


def test_overhead_adds_only_to_limits_that_are_set():
    spec = object_of(pod(limits={"cpu": "2"}, overhead={"cpu": "100m", "memory": "1Mi"})).spec

    assert spec_limits(spec) == {"cpu": 2100}

"""Headroom beside other controllers that write a buffer's status."""

import pytest

from capacity.domain.names import BUFFER_UID_LABEL, PLACEHOLDER_NAMESPACE
from capacity.sandbox.builders import condition
from tests.support.headroom import Headroom
from tests.support.manifests import buffer, deployment, pod_template
from tests.support.statuses import status, wait_for_condition, wait_for_replicas
from tests.support.waiting import eventually

pytestmark = [pytest.mark.sandbox, pytest.mark.usefixtures("headroom")]


@pytest.fixture(scope="module")
def headroom(sandbox, tmp_path_factory):
    options = {"allow": "reconcile,inject", "env": {"HEADROOM_TAKE_OVER_FROM": "retired"}}
    with Headroom(tmp_path_factory.mktemp("headroom"), sandbox, **options) as running:
        yield running


def write_status_as(api, manager, namespace, **fields):
    path = api.resource("CapacityBuffer").path(namespace, "spare", "status")
    manifest = buffer("spare", namespace) | {"status": fields}
    del manifest["spec"]
    api.request(
        "PATCH", f"{path}?fieldManager={manager}&force=true", manifest, "application/apply-patch+yaml"
    )


def test_a_rival_keeps_the_status_and_its_disagreement_is_explained(sandbox, headroom, namespace):
    api = sandbox.api
    api.create(deployment("app", namespace, replicas=9))
    api.create(buffer("spare", namespace, deployment="app", replicas=3, percentage=50))
    wait_for_replicas(api, namespace, 5)
    write_status_as(api, "cluster-autoscaler", namespace, replicas=3)
    theirs = status(api, namespace)
    headroom.wait_for_buffer(namespace, "spare", controller="cluster-autoscaler", replicas=5)
    headroom.settle()

    assert status(api, namespace) == theirs
    (finding,) = [each for each in headroom.results("findings/") if each["code"] == "controller-disagrees"]
    assert "up to 1.36 takes the minimum" in finding["message"]


def test_it_takes_over_from_a_controller_that_is_named_as_gone(sandbox, namespace):
    api = sandbox.api
    api.create(pod_template("shape", namespace))
    api.create(buffer("spare", namespace, template="shape", replicas=2))
    write_status_as(api, "retired", namespace, replicas=7)
    wait_for_replicas(api, namespace, 2)


def test_a_partner_gets_sizes_keeps_its_condition_and_replaces_the_placeholders(headroom, sandbox, namespace):
    api = sandbox.api
    api.create(pod_template("shape", namespace))
    uid = api.create(buffer("spare", namespace, template="shape", replicas=2))["metadata"]["uid"]

    def placeholders():
        return api.list("Pod", PLACEHOLDER_NAMESPACE, f"{BUFFER_UID_LABEL}={uid}")

    eventually(lambda: len(placeholders()) == 2)
    injected = condition("Provisioning", True) | {"reason": "FakePodsInjected", "message": "by the partner"}
    write_status_as(api, "autoscaler", namespace, conditions=[injected])
    api.patch("CapacityBuffer", "spare", {"spec": {"replicas": 4}}, namespace)
    wait_for_replicas(api, namespace, 4)
    eventually(lambda: not placeholders())
    headroom.settle()

    assert wait_for_condition(api, namespace, "Provisioning", True).items() >= injected.items()
    assert not placeholders()

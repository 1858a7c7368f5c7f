import pytest

from capacity.domain.buffers.writers import Writers, find_writers
from tests.support.manifests import buffer
from tests.support.snapshots import object_of

SIZES = {"f:status": {"f:replicas": {}}}


def provisioning(field):
    return {"f:status": {"f:conditions": {'k:{"type":"Provisioning"}': {field: {}}}}}


@pytest.mark.parametrize(
    ("managers", "expected"),
    [
        ({"kubectl": {"f:spec": {"f:replicas": {}}}}, Writers()),
        ({"headroom": SIZES}, Writers(headroom=True)),
        ({"autoscaler": SIZES}, Writers(controller="autoscaler")),
        ({"retired": SIZES}, Writers(headroom=True)),
        (
            {"headroom": SIZES, "partner": provisioning("f:status")},
            Writers(injector="partner", headroom=True),
        ),
        ({"bystander": provisioning("f:lastTransitionTime")}, Writers()),
    ],
)
def test_writers_are_known_by_the_fields_that_they_manage(managers, expected):
    manifest = buffer()
    manifest["metadata"]["managedFields"] = [{"manager": name, "fieldsV1": f} for name, f in managers.items()]

    assert find_writers(object_of(manifest), taken_over={"retired"}) == expected

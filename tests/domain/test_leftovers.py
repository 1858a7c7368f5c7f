import pytest

from capacity.domain.installation import leftovers
from tests.support.manifests import buffer
from tests.support.snapshots import object_of

READY, AVAILABLE, PROVISIONING = "ReadyForProvisioning", "CapacityAvailable", "Provisioning"


def wrote(manager, *conditions, sizes=False):
    fields = {"f:conditions": {f'k:{{"type":"{each}"}}': {"f:status": {}} for each in conditions}}
    return {"manager": manager, "fieldsV1": {"f:status": fields | ({"f:replicas": {}} if sizes else {})}}


@pytest.mark.parametrize(
    ("writers", "kept", "keeps_size"),
    [
        ([wrote("headroom", READY, AVAILABLE, PROVISIONING, sizes=True)], [], False),
        (
            [wrote("headroom", READY, AVAILABLE, sizes=True), wrote("karpenter", PROVISIONING)],
            [PROVISIONING],
            False,
        ),
        ([wrote("headroom", AVAILABLE, PROVISIONING), wrote("rival", READY)], [READY], True),
        ([wrote("headroom", READY, AVAILABLE, PROVISIONING), wrote("rival", sizes=True)], [READY], True),
        ([wrote("headroom", AVAILABLE), wrote("gone", READY, PROVISIONING, sizes=True)], [], False),
        ([wrote("gone", READY, sizes=True)], [READY, AVAILABLE, PROVISIONING], True),
    ],
    ids=[
        "alone",
        "beside an injector",
        "a rival that agrees on the size",
        "handed on",
        "taken over",
        "never written",
    ],
)
def test_only_headrooms_part_of_a_status_goes(writers, kept, keeps_size):
    manifest = buffer(template="shape", replicas=2)
    manifest["metadata"]["managedFields"] = writers
    conditions = [{"type": each, "status": "True"} for each in (READY, AVAILABLE, PROVISIONING)]
    manifest["status"] = {"replicas": 2, "podTemplateRef": {"name": "managed"}, "conditions": conditions}
    stored = object_of(manifest)

    status = leftovers.status_without_headroom(stored, ["gone"])

    assert [each.type for each in status.conditions] == kept
    assert status.replicas == (2 if keeps_size else None)
    assert bool(leftovers.spare_templates([stored], ["gone"])) != keeps_size

import pytest

from capacity.domain.buffers.writers import Rivals, Writers
from tests.support.manifests import buffer
from tests.support.snapshots import object_of

SIZES = {"f:status": {"f:replicas": {}}}


def conditions(**fields):
    return {
        "f:status": {
            "f:conditions": {f'k:{{"type":"{type_}"}}': {field: {}} for type_, field in fields.items()}
        }
    }


def written_by(managers, **spec):
    manifest = buffer(**spec)
    manifest["metadata"]["managedFields"] = [{"manager": name, "fieldsV1": f} for name, f in managers.items()]
    return object_of(manifest)


INJECTS, TIME = conditions(Provisioning="f:message"), "f:lastTransitionTime"


@pytest.mark.parametrize(
    ("managers", "expected"),
    [
        ({"kubectl": {"f:spec": {"f:replicas": {}}}}, Writers()),
        ({"headroom": SIZES}, Writers(headroom=True)),
        ({"autoscaler": SIZES}, Writers(controller="autoscaler")),
        ({"karpenter": {"f:status": {"f:podTemplateRef": {"f:name": {}}}}}, Writers(controller="karpenter")),
        ({"karpenter": conditions(ReadyForProvisioning="f:reason")}, Writers(controller="karpenter")),
        ({"autoscaler": conditions(LimitedByQuotas="f:message")}, Writers(controller="autoscaler")),
        ({"retired": SIZES}, Writers(headroom=True)),
        (
            {"headroom": SIZES, "partner": INJECTS},
            Writers(injector="partner", has_marked=True, headroom=True),
        ),
        ({"partner": conditions(Provisioning=TIME)}, Writers(injector="partner", has_marked=True)),
        ({"bystander": conditions(Audited="f:status", Provisioning=TIME, CapacityAvailable=TIME)}, Writers()),
    ],
)
def test_writers_are_known_by_the_fields_that_they_manage(managers, expected):
    assert Rivals(taken_over={"retired"}).of(written_by(managers)) == expected


def test_an_injector_of_one_buffer_is_that_of_all_until_it_is_taken_over_from():
    fresh = written_by({})
    rivals = Rivals().seeing([written_by({"autoscaler": INJECTS}), fresh])

    assert rivals.of(fresh) == Writers(injector="autoscaler")
    assert rivals.seeing([]).injector == "autoscaler"
    assert (
        Rivals(["autoscaler"], rivals.injector).seeing([written_by({"autoscaler": INJECTS})]).injector == ""
    )


@pytest.mark.parametrize(
    "marked",
    [written_by({"kubectl-edit": INJECTS}), written_by({"gke": INJECTS}, provisioningStrategy="standby")],
)
def test_these_say_nothing_of_the_other_buffers(marked):
    assert Rivals().seeing([marked]).injector == ""


def test_a_controller_whose_own_injector_wiped_its_marks_stays_the_controller():
    wiped = written_by({"headroom": SIZES, "autoscaler": INJECTS})
    rivals = Rivals(controllers={wiped.uid: "autoscaler"})

    assert rivals.of(wiped).controller == "autoscaler"
    assert rivals.of(written_by({"headroom": SIZES})).controller == ""

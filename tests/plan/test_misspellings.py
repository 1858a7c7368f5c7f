import pytest

from tests.support.boosts import startup_cpu_boost, vpa
from tests.support.manifests import buffer, deployment, hpa

OBJECTS = {
    "schedule": buffer(deployment="app", replicas=1),
    "selection-strategy": hpa(),
    "when-short": vpa(),
    "deadline-seconds": startup_cpu_boost(),
}


def findings_with(plan, manifest, name, prefix="kube-headroom.io"):
    metadata = manifest["metadata"] | {"annotations": {f"{prefix}/{name}": ""}}
    return plan([deployment(), manifest | {"metadata": metadata}]).findings


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("shedule", "schedule"),
        ("Schedules", "schedule"),
        ("selectionStrategy", "selection-strategy"),
        ("when_short", "when-short"),
        ("deadline-second", "deadline-seconds"),
    ],
)
def test_a_misspelt_annotation_is_named_with_the_right_one(plan, typed, meant):
    finding = findings_with(plan, OBJECTS[meant], typed)["annotation-misspelt"]
    assert f"kube-headroom.io/{typed}," in finding["message"]
    assert finding["fix"] == f"Rename it to kube-headroom.io/{meant}."


@pytest.mark.parametrize("name", OBJECTS)
def test_the_right_name_and_an_unrelated_one_pass(plan, name):
    for typed in (name, "owner"):
        assert "annotation-misspelt" not in findings_with(plan, OBJECTS[name], typed)


@pytest.mark.parametrize(
    "prefix", ["headroom.io", "kubeheadroom.io", "kube-headroom.com", "kube-headroom", "Kube-Headroom.io"]
)
@pytest.mark.parametrize("name", OBJECTS)
def test_a_misspelt_prefix_is_named_too(plan, name, prefix):
    finding = findings_with(plan, OBJECTS[name], name, prefix)["annotation-misspelt"]
    assert f" {prefix}/{name}," in finding["message"]
    assert finding["fix"] == f"Rename it to kube-headroom.io/{name}."


@pytest.mark.parametrize("prefix", ["kubernetes.io", "kube-green.com", "kube-downscaler.io", "velero.io"])
def test_another_tools_annotation_of_the_same_name_passes(plan, prefix):
    assert "annotation-misspelt" not in findings_with(plan, OBJECTS["schedule"], "schedule", prefix)

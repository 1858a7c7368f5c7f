import pytest

from tests.support.boosts import vpa
from tests.support.hpas import assess
from tests.support.manifests import deployment, node

TAINT = {"key": "gpu", "effect": "NoSchedule"}


def test_the_recommendation_stands_beside_the_requests():
    (row,) = assess(deployment(cpu="500m"), vpa(mode="Initial", recommended={"main": "2"})).vpas

    assert (row["workload"], row["mode"]) == ("Deployment/app", "Initial")
    assert (row["requests"], row["recommendation"]) == ({"main": {"cpu": "500m"}}, {"main": {"cpu": "2"}})
    assert row["boost_policy"]["cpu"]["factor"] == 2


@pytest.mark.parametrize(
    ("nodes", "fits"),
    [
        ([], None),
        ([node("a", cpu=4), node("b", cpu=6)], True),
        ([node("a", cpu=4), node("b", cpu=4)], False),
        ([node("a", cpu=4), node("b", cpu=8, taints=[TAINT])], False),
    ],
)
def test_a_recommendation_must_fit_one_node_that_the_pod_may_use(nodes, fits):
    found = assess(*nodes, deployment(), vpa(recommended={"main": "6"}))

    assert found.vpas[0]["fits_a_node"] is fits
    assert [each.code for each in found.findings] == (["vpa-fits-no-node"] if fits is False else [])


def test_only_an_absent_target_is_called_missing():
    assert [each.code for each in assess(vpa()).findings] == ["vpa-target-missing"]
    assert not assess(deployment(containers=[]), vpa()).findings

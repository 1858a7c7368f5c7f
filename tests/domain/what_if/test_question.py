import pytest

from capacity.domain.what_if.question import WhatIfError
from tests.support.manifests import deployment, hpa, node, pod
from tests.support.what_if import ZONE, ask, owned, running, small_shop

ROLLOUT = deployment("canary", "shop") | {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}
ROLLOUT["metadata"]["uid"] = "Rollout-canary"
CLUSTER = [
    *small_shop(),
    *running("db", kind="StatefulSet"),
    *running("agent", kind="DaemonSet"),
    owned(deployment("web-5d8f", "shop") | {"kind": "ReplicaSet"}, "Deployment", "web"),
    ROLLOUT,
    owned(pod("canary-0", "shop"), "Rollout", "canary", "argoproj.io/v1alpha1"),
    node("ranked", labels={"rank": "7"}),
]


@pytest.mark.parametrize(
    ("typed", "kind"),
    [
        *(
            (f"{each}/web", "Deployment")
            for each in ("Deployment", "deploy", "deployments.apps", "deployment.v1.apps")
        ),
        *((f"{each}/db", "StatefulSet") for each in ("sts", "statefulsets")),
        *((f"{each}/canary", "Rollout") for each in ("Rollout", "rollouts.argoproj.io")),
    ],
)
def test_kinds_are_read_as_kubectl_reads_them(typed, kind):
    assert ask(CLUSTER, f"shop/{typed}=3")["workloads"][0]["kind"] == kind


@pytest.mark.parametrize(
    ("selectors", "lost"),
    [
        ([f"{ZONE} in (a, b)"], 2),
        ([f"{ZONE}!=a"], 2),
        ([f"!{ZONE}"], 1),
        (["rank>5"], 1),
        ([f"{ZONE}==a", "rank<8"], 2),
    ],
)
def test_selectors_are_read_as_kubectl_reads_them(selectors, lost):
    assert ask(CLUSTER, without=selectors)["lost_nodes"] == lost


@pytest.mark.parametrize(
    ("scale", "named"),
    [
        (["web=3"], "'web=3' is not NAMESPACE/KIND/NAME=N"),
        *(([f"shop/deploy/web={each}"], "whole number") for each in ("-1", "1.5", "", "many", "٣")),
        *(([f"shop/deploy/web={each}"], "limit of 150,000") for each in (150_001, "9" * 5000)),
        (
            ["shop/deploy/wep=3"],
            "Deployment wep is not found in namespace shop; there is shop/Deployment/web",
        ),
        (["shop/sts/web=3"], "there is shop/Deployment/web"),
        (["shop/Gadget/web=3"], "no Gadget of this name"),
        (["shop/deployments.other.io/web=3"], "no deployments.other.io"),
        (["shop/ds/agent=3"], "a DaemonSet has no replicas"),
        (["shop/rs/web-5d8f=3"], "Deployment/web sets its size"),
        (["shop/deploy/web=3", "shop/Deployment/web=4"], "both 3 and 4"),
        (["shop/deploy/web=100000", "shop/sts/db=100000"], "199,998 new pods"),
        (["shop/deploy/web=1"] * 1001, "at most 1,000"),
        ([], "nothing is asked"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_scale_is_named(scale, named):
    with pytest.raises(WhatIfError, match=named) as refused:
        ask(CLUSTER, *scale)
    assert refused.value.field == "scale"


@pytest.mark.parametrize(
    ("selector", "named"),
    [
        (f"{ZONE}=c", f"'{ZONE}=c' matches no node; {ZONE} has the values a, b"),
        ("zone=a", "none has the label zone"),
        ("zone in a", "'zone in a' is not a label selector"),
        (" ", "empty"),
        ("a" * 4097, "at most 4,096"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_selector_is_named(selector, named):
    with pytest.raises(WhatIfError, match=named) as refused:
        ask(CLUSTER, without=selector)
    assert refused.value.field == "without_nodes"


def test_an_hpa_without_a_real_maximum_is_named():
    with pytest.raises(WhatIfError, match="are of shop/Deployment/web") as refused:
        ask([*CLUSTER, hpa("web", "shop", maxReplicas=2**31 - 1)], hpa_max=True)
    assert refused.value.field == "hpa_max"

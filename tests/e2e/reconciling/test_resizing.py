"""A schedule's size reaches a buffer that another controller sizes, through its spec."""

from capacity.domain.names import OWNER_SIZE_ANNOTATION
from tests.support.loads import targeted
from tests.support.manifests import pod_template
from tests.support.rivals import Controller
from tests.support.waiting import eventually

ALWAYS = {"schedule": "timezone: UTC; 0 * * * * for 1h: 9"}


def test_resize_writes_the_spec_backs_off_from_gitops_and_is_withdrawn(headroom, sandbox, namespace):
    def sizes(name):
        found = sandbox.api.get("CapacityBuffer", name, namespace)
        is_marked = OWNER_SIZE_ANNOTATION in found["metadata"]["annotations"]
        return found["spec"]["replicas"], found.get("status", {}).get("replicas"), is_marked

    sandbox.api.create(pod_template(namespace=namespace))
    with headroom.restarted(allow="resize"), Controller(sandbox.api):
        for name in ("kept", "synced"):
            sandbox.api.create(targeted(name, namespace, None, ALWAYS, template="shape"))
        eventually(lambda: sizes("kept") == sizes("synced") == (9, 9, True))
        assert headroom.wait_for_buffer(namespace, "kept", replicas=9)["spec"]["replicas"] == 3

        sandbox.api.patch("CapacityBuffer", "synced", {"spec": {"replicas": 3}}, namespace)
        (finding,) = eventually(lambda: headroom.results("findings/", code="resize-undone"))
        eventually(lambda: sizes("synced") == (3, 3, False))
        headroom.settle()
        assert not headroom.results("findings/", code="schedule-cannot-apply")
        assert (finding["name"], sizes("synced"), sizes("kept")) == ("synced", (3, 3, False), (9, 9, True))

    done = headroom.run(
        "withdraw", "resize", "--kubeconfig", sandbox.kubeconfig, "--context", sandbox.context
    )

    assert (done.returncode, sizes("kept")[::2]) == (0, (3, False))

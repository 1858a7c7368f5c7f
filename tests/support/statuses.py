"""A buffer's status, as the cluster has it."""

from tests.support.waiting import eventually


def status(api, namespace, name="spare"):
    return api.get("CapacityBuffer", name, namespace).get("status", {})


def wait_for_replicas(api, namespace, count, name="spare"):
    eventually(lambda: status(api, namespace, name).get("replicas") == count)


def wait_for_condition(api, namespace, kind, holds, text="", name="spare"):
    def check():
        found = {each["type"]: each for each in status(api, namespace, name).get("conditions", [])}
        assert kind in found
        assert found[kind]["status"] == str(holds), found
        assert text in found[kind]["message"]
        return found[kind]

    return eventually(check)

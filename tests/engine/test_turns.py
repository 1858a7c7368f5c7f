"""A cluster's jobs take turns, and none holds the turn for long."""

import threading

from capacity.buffers import controller
from capacity.buffers.controller import reconcile
from capacity.engine import jobs, turns
from capacity.engine.alarms import alarms
from capacity.engine.turns import Turns
from capacity.inventory import taking
from capacity.inventory.taking import take_inventory
from capacity.models import Buffer, Event, Workload
from tests.support.engine import own
from tests.support.manifests import buffer, deployment, node, pod_template
from tests.support.waiting import eventually


def test_an_urgent_job_goes_ahead_of_those_that_waited_longer(monkeypatch):
    monkeypatch.setattr(turns, "_PATIENCE_SECONDS", 60)
    monkeypatch.setattr(turns, "_URGENT_PATIENCE_SECONDS", 60)
    shared, order, threads = Turns(), [], []

    def work(name):
        with shared.taken(is_urgent=name == "urgent"), shared.taken():
            order.append(name)

    with shared.taken():
        for name in ("first", "second", "urgent"):
            threads.append(threading.Thread(target=work, args=[name]))
            threads[-1].start()
            eventually(lambda: len(shared._others) + len(shared._urgent) == len(threads))
    for each in threads:
        each.join()

    assert order == ["urgent", "first", "second"]


def test_a_hung_job_stops_no_other(monkeypatch):
    monkeypatch.setattr(turns, "_PATIENCE_SECONDS", 0.01)
    shared, done = Turns(), threading.Event()

    def work():
        with shared.taken():
            done.set()

    with shared.taken():
        threading.Thread(target=work).start()
        assert done.wait(60)


def test_a_cordon_reaches_every_row_in_a_few_passes_and_an_edit_in_the_first(
    run, sync, configure, monkeypatch
):
    def counted():
        reconcile(run)
        return {each.name: each.zones[0]["nodes"] for each in Buffer.objects.all()}

    configure(allow="")
    monkeypatch.setattr(controller, "_MOST_RECOUNTED", 2)
    monkeypatch.setattr(alarms, "set", lambda _, *wanted: asked.extend(wanted))
    asked, spares = [], [buffer(name, template="shape", replicas=1) for name in "abcd"]
    sync(node("large", cpu=64), node("small", cpu=1), pod_template(), *spares)
    assert counted() == dict.fromkeys("abcd", 2)

    sync(node("small", cpu=1) | {"spec": {"unschedulable": True}}, buffer("d", template="shape", replicas=2))

    assert (counted(), asked) == ({"a": 1, "b": 1, "c": 2, "d": 1}, [jobs.RECONCILE])
    assert (counted(), asked) == (dict.fromkeys("abcd", 1), [jobs.RECONCILE])


def test_workloads_are_listed_in_parts_and_one_that_went_during_a_stop_is_dropped(
    run, sync, scripted, configure, monkeypatch
):
    def listed(owner):
        reconcile(owner)
        take_inventory(owner)
        return "".join(Workload.objects.order_by("name").values_list("name", flat=True))

    configure(allow="")
    monkeypatch.setattr(taking, "_REPORTED_AT_ONCE", 2)
    sync(*map(deployment, "abcde"))
    assert listed(run) == "abcde"

    scripted.objects["deployments"].pop(next(iter(scripted.objects["deployments"])))
    sync()

    assert listed(own(run.cluster)) == "bcde"
    assert [*Event.objects.filter(message=Event.GONE).values_list("name", flat=True)] == ["a"]

"""The worker's jobs, called in their order, on a clock that skips from minute to minute."""

from datetime import timedelta

import pytest
from django.utils import timezone

from capacity.buffers.controller import reconcile
from capacity.config import config
from capacity.domain.self_sizing.levels import DAY
from capacity.domain.waits.starts import Room, Start
from capacity.engine.powers import hold_powers
from capacity.history.totals import add_to_totals
from capacity.importing.made_up import replace_imported
from capacity.inventory.taking import take_inventory
from capacity.models import Buffer, Cluster, Observation, Pending, PodFamily, ReplicaSample, SizingMemory
from capacity.self_sizing import history, keeping
from capacity.self_sizing.keeping import keep_sizes
from capacity.self_sizing.review import review, stored_memory
from tests.support import rows
from tests.support.engine import findings, mirror, own
from tests.support.loads import office, targeted
from tests.support.manifests import deployment, node, pod, pod_template

PAGE = "/buffers/scripted/default/spare/"


@pytest.fixture
def minute(run, skip_time, monkeypatch):
    """Lets a minute pass under observation, and returns the buffer's row. It starts at 09:30, in a rush."""
    monkeypatch.setenv("HEADROOM_ALLOW", "reconcile")
    config.cache_clear()
    skip_time((9.5 * 3600 - timezone.now().timestamp()) % 86400 + 1)
    Observation.objects.create(
        cluster=run.cluster, start=timezone.now() - timedelta(minutes=1), end=timezone.now()
    )
    owner = [own(run.cluster)]

    def tick(seconds=60, restart=False, jobs=(reconcile, take_inventory, keep_sizes, reconcile)):
        skip_time(seconds)
        now = timezone.now()
        Observation.objects.filter(is_imported=False).update(end=now)
        Cluster.objects.update(synced_at=now)
        owner[0] = own(run.cluster) if restart else owner[0]
        for job in (hold_powers, *jobs):
            owner[0].cluster.refresh_from_db()
            job(owner[0])
        return Buffer.objects.first()

    return tick


def import_days(cluster, days, *names):
    end = int(history.minute_of(timezone.now())) + 1
    past = office(days, first=end - days * DAY)
    replace_imported(cluster, past.first, end, {("default", each): past.pods.tolist() for each in names})


@pytest.fixture
def learnt(run, sync, minute):
    sync(node("n", cpu=64), deployment(replicas=4, cpu="100m"), targeted(deployment="app"))
    import_days(run.cluster, 4, "Deployment/app")
    return minute(0)


def test_it_keeps_the_specs_size_until_an_import_brings_history(run, sync, minute):
    sync(node("n", cpu=64), deployment(replicas=4), targeted(deployment="app"))
    row = minute()
    assert (row.replicas, row.target["state"], len(findings("target-not-learnt"))) == (
        3,
        "too_little_history",
        1,
    )

    import_days(run.cluster, 4, "Deployment/app")
    row = minute()

    assert (row.replicas > 8, row.target["state"], findings("target-not-learnt")) == (True, "learnt", [])


def test_each_minutes_size_is_what_its_page_replays_and_a_restart_changes_none(run, minute, learnt):
    sizes = []
    for replicas in (5, 9, 10, 15, 6):
        mirror(run.cluster, [deployment(replicas=replicas, cpu="100m")])
        at_once = minute(1).replicas
        sizes.append(minute(59).replicas)
        assert at_once == sizes[-1]

    memory = stored_memory(run.cluster, learnt.uid)
    assert review(Cluster.objects.get(), "default", "spare", memory).sizes.pods[-5:].tolist() == sizes
    assert len({*sizes}) > 2
    mirror(run.cluster, [deployment(replicas=11, cpu="100m")])
    before = minute(5).replicas
    Cluster.objects.update(reconciled_at=None)  # As `headroom up` does.
    assert minute(5, restart=True, jobs=[reconcile]).replicas == minute(0).replicas == before != sizes[-1]
    assert minute(3000, restart=True, jobs=[reconcile]).replicas == before


def test_a_size_that_is_not_renewed_gives_way_to_the_specs(minute, learnt):
    row = minute(301, jobs=[reconcile])

    assert (row.replicas, row.target["state"]) == (3, "stale")
    assert minute().target["state"] == "learnt"


def test_the_next_day_brings_a_new_fit_and_a_buffer_that_goes_is_forgotten(run, sync, minute, learnt):
    before = stored_memory(run.cluster, learnt.uid).state()[0].minute

    assert minute(86400).target["state"] == "learnt"
    assert stored_memory(run.cluster, learnt.uid).state()[0].minute == before + DAY
    sync(targeted(deployment="app", target=None))
    minute()
    assert not SizingMemory.objects.exists()


def test_real_waits_beyond_the_target_are_a_finding_and_show_on_the_page(run, minute, learnt, client):
    minute(), minute()
    created = int(timezone.now().timestamp()) + 60
    waits = [(True, 2, Room.BUFFER)] * 20 + [(True, 900, Room.NEW_NODE)] * 10
    starts = [
        Start("default", "Deployment/app", "p", created, waited, seconds=seconds, room=room)
        for waited, seconds, room in waits
    ]
    add_to_totals(run.cluster, starts)
    minute(15 * 60)

    (message,) = findings("target-missed")
    assert "67% of new pods found room, as nodes took much longer" in message
    client.force_login(rows.user())
    page = client.get(PAGE)
    assert page.context["self"]["measured"][:2] == (30, 10)
    assert page.context["self"]["sizing"].saving > 1.5
    assert "The last day and the coming one" in page.text


def test_pods_that_still_wait_count_against_the_target(run, minute, learnt):
    minute()
    now = timezone.now()
    place = {"cluster": run.cluster, "namespace": "default", "workload": "Deployment/app", "key": "k"}
    Pending.objects.create(**place, pods=30, since=now, created=[[int(now.timestamp()) + 1, True, 30]])
    minute(15 * 60)

    (message,) = findings("target-missed")
    assert "0% of new pods found room, as nodes took much longer" in message


def job_pod(name):
    manifest = pod(name, labels={"role": "runner"}, cpu="2", nodeName="n")
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": f"ci-{name}", "uid": name}
    manifest["metadata"]["ownerReferences"] = [owner]
    return manifest


def test_jobs_are_counted_as_one_family_also_across_a_restart(scripted, sync, minute):
    sync(node("n"), job_pod("101"), job_pod("102"))
    minute()
    sync(job_pod("103"))
    minute()
    scripted.objects["pods"].clear()
    sync()
    minute(restart=True)

    assert [*ReplicaSample.objects.order_by("at").values_list("workload", "replicas")] == [
        ("Job/ci-", count) for count in (2, 3, 0)
    ]
    assert PodFamily.objects.get().workload == "Job/ci-"


def test_a_selector_or_a_pool_is_served_in_spare_pods_and_a_pool_is_hidden_from_a_team(
    run, sync, minute, client
):
    sync(node("n", cpu=200), job_pod("101"), pod_template())
    import_days(run.cluster, 4, "Job/ci-")
    minute()
    client.force_login(rows.user(namespaces=["default"]))

    for serves, is_shown in (("role=runner", True), ("pool", False)):
        sync(targeted(template="shape", annotations={"serves": serves}))
        row = minute()
        assert [each[1:] for each in stored_memory(run.cluster, row.uid).members] == [
            ("Job/ci-", "Job/ci-", 1, 2)
        ]
        assert row.replicas > 16
        assert ("The last day and the coming one" in client.get(PAGE).text) == is_shown


def test_a_new_spare_pod_is_learnt_anew(run, sync, minute):
    sync(node("n", cpu=200), job_pod("101"), pod_template())
    import_days(run.cluster, 4, "Job/ci-")
    minute()
    sync(targeted(template="shape", annotations={"serves": "role=runner"}))
    small = minute().replicas

    sync(pod_template(cpu="8"))

    assert 0 < minute(1).replicas < small / 4


def test_a_selector_that_matches_no_pod_says_so(sync, minute):
    sync(
        node("n"),
        job_pod("101"),
        pod_template(),
        targeted(template="shape", annotations={"serves": "role=runer"}),
    )

    assert minute().target["state"] == "no_pods"


def test_an_import_that_lacks_most_of_its_pods_is_not_learnt_from(run, sync, minute):
    small = pod("tool", labels={"role": "runner"}, cpu="100m", nodeName="n")
    sync(node("n", cpu=200), job_pod("101"), small, pod_template())
    import_days(run.cluster, 4, "Pod/tool")
    minute()
    sync(targeted(template="shape", annotations={"serves": "role=runner"}))

    assert minute().target["state"] == "too_little_history"


def test_a_fit_that_does_not_finish_is_told(run, sync, minute, monkeypatch):
    monkeypatch.setattr(keeping, "_advanced", lambda *_: 1 / 0)
    sync(node("n"), deployment(), targeted(deployment="app"))

    assert (minute().target["state"], len(findings("target-not-learnt"))) == ("stale", 1)

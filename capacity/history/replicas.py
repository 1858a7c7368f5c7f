"""Records workloads' replicas and their HPAs' proposals. Call each before its rows are saved."""

from datetime import datetime

from capacity.models import Cluster, Event, ProposalSample, ReplicaSample
from capacity.store.results import Report, RowChanges


def record_replicas(cluster: Cluster, rows: RowChanges, now: datetime) -> None:
    before = rows.before("namespace", "name", "workload", "kind", "replicas")
    samples, events = [], []
    for key, report in (dict.fromkeys(rows.removed) | rows.changed).items():
        row, earlier = report or before[key], before.get(key, {}).get("replicas")
        replicas = report["replicas"] if report else None
        if row["kind"] == "Job":
            continue
        place = {"cluster": cluster, "namespace": row["namespace"], "workload": row["workload"], "at": now}
        about = place | {"kind": row["kind"], "name": row["name"]}
        if replicas != earlier:
            samples.append(ReplicaSample(**place, replicas=replicas))
        if not report:
            events.append(Event(**about, category=Event.Category.EDIT, message=Event.GONE))
        elif earlier not in (None, replicas):
            message = f"Scaled from {earlier} to {replicas} replicas"
            events.append(Event(**about, category=Event.Category.SCALING, message=message))
    ReplicaSample.objects.bulk_create(samples)
    Event.objects.bulk_create(events)


def record_proposals(cluster: Cluster, rows: RowChanges, now: datetime) -> None:
    before = rows.before("namespace", "name", "workload", "proposals")
    samples = []

    def sample(row: Report, proposals: Report) -> None:
        place = {name: row[name] for name in ("namespace", "name", "workload")}
        samples.append(ProposalSample(cluster=cluster, at=now, **place, **proposals))

    for key, report in (dict.fromkeys(rows.removed) | rows.changed).items():
        earlier = before.get(key, {})
        if earlier and not (report and report["workload"] == earlier["workload"]):
            sample(earlier, {})  # The HPA has left that workload.
            earlier = {}
        if report and report["proposals"] != earlier.get("proposals"):
            sample(report, report["proposals"])
    ProposalSample.objects.bulk_create(samples)

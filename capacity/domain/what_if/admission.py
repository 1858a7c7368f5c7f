"""Pods that the API server would not create never look for a node."""

from capacity.domain.admission.chunk import template_of
from capacity.domain.admission.quotas import QuotaLedger
from capacity.domain.admission.refusals import pod_refusal
from capacity.domain.admission.replacements import charged, replacements
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.objects import kinds
from capacity.domain.pools.batches import Origin
from capacity.domain.what_if.movement import Movement


def refuse_pods(movement: Movement, snapshot: Snapshot) -> QuotaLedger:
    """Fill in each batch's refusal, and return the quota that is taken. Pods that go give theirs back."""
    ledger = QuotaLedger()
    for change in movement.changes:
        if snapshot.in_namespace(kinds.QUOTA, namespace := change.key.namespace):
            for pod, count in replacements((*change.gone, *change.displaced)):
                ledger.reserve(*charged(template_of(pod).spec, namespace, snapshot), -count)

    for batch in sorted(movement.batches, key=lambda batch: (batch.origin, -batch.priority)):
        namespace, claims = batch.demand.identity.namespace, []
        # A displaced pod's claims exist, or take the place of those that go with it.
        if batch.origin is Origin.NEW:
            claims = snapshot.storage.new_claims(batch.demand.claims)
            if refusal := pod_refusal(batch.spec, namespace, snapshot, claims):
                batch.refused, batch.refusal = batch.count, refusal
        if batch.origin is Origin.PENDING or batch.refused:
            continue
        if not (quotas := snapshot.in_namespace(kinds.QUOTA, namespace)):
            continue
        applicable, charges = charged(batch.spec, namespace, snapshot)
        tightest = next((each for each in ledger.fits(applicable, charges) if each.fits < batch.count), None)
        run = claims, tightest.fits if tightest else batch.count
        if tightest := ledger.admit_claims(quotas, [run]) or tightest:
            batch.refused = batch.count - tightest.fits
            batch.refusal = tightest.refusal(batch.count)
        ledger.reserve(applicable, charges, batch.count - batch.refused)
    return ledger

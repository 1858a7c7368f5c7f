"""The constraints that Headroom does not evaluate. A fit that has any is never shown as certain."""

import re

from capacity.domain.objects.pods import PodSpec

# GKE's profile only scores differently.
_SCHEDULERS_THAT_FILTER_ALIKE = ("", "default-scheduler", "gke.io/optimize-utilization-scheduler")
# The scheduler's words for what Headroom never evaluates, and for what takes reading the claims.
_NEVER_SEEN = re.compile(
    r"enough free storage|no available disk|allocate all claims|resourceclaim|device class", re.I
)
_OF_VOLUMES = re.compile("volume", re.I)
STORAGE_OR_DEVICES, VOLUMES = "storage or devices", "volumes"


def unverified_constraints(spec: PodSpec) -> list[str]:
    """Claims are not among them: `Storage` says which of those it cannot follow."""
    found = [
        f"volume {each.name}" for each in spec.volumes if not (each.persistent_volume_claim or each.ephemeral)
    ]
    found += [f"device claim {claim.get('name', '')}" for claim in spec.resource_claims]
    found += [f"scheduling gate {gate.name}" for gate in spec.scheduling_gates]
    if spec.scheduler_name not in _SCHEDULERS_THAT_FILTER_ALIKE:
        found.append(f"scheduler {spec.scheduler_name}")
    return found


def without_counts(scheduler_said: str) -> str:
    """All that the mirror keeps of the scheduler's message, as its counts change with every node."""
    first = re.split(r"\.(?: |$)", scheduler_said.partition("nodes are available: ")[2] or scheduler_said)[0]
    return ", ".join(sorted({re.sub(r"^[0-9]+ ", "", each) for each in first.split(", ")}))[:1000]


def unseen_causes(scheduler_said: str) -> str:
    if _NEVER_SEEN.search(scheduler_said):
        return STORAGE_OR_DEVICES
    return VOLUMES if _OF_VOLUMES.search(scheduler_said) else ""

"""The constraints that Headroom does not evaluate. A fit that has any is never shown as certain."""

from capacity.domain.objects.pods import PodSpec, Volume


def unverified_constraints(spec: PodSpec) -> list[str]:
    found = [_describe(volume) for volume in spec.volumes if volume.affects_scheduling]
    found += [f"device claim {claim.get('name', '')}" for claim in spec.resource_claims]
    found += [f"scheduling gate {gate.name}" for gate in spec.scheduling_gates]
    if spec.scheduler_name not in ("", "default-scheduler"):
        found.append(f"scheduler {spec.scheduler_name}")
    return found


def _describe(volume: Volume) -> str:
    if volume.persistent_volume_claim is not None:
        claim = volume.persistent_volume_claim.get("claimName", "")
        return f"volume {volume.name} (PersistentVolumeClaim {claim})"
    if volume.ephemeral is not None:
        return f"volume {volume.name} (ephemeral volume claim)"
    return f"volume {volume.name}"

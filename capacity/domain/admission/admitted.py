"""From a template to the pod that the scheduler would get."""

from dataclasses import dataclass

from msgspec.structs import replace

from capacity.domain.admission import devices
from capacity.domain.admission.defaults import with_defaults, with_field_defaults, with_tolerations
from capacity.domain.admission.device_claims import may_ask_for_devices, unverified_devices
from capacity.domain.admission.unchecked import Topic, Unchecked, in_words, named
from capacity.domain.admission.webhooks import mutate
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.fit.demand import demand_of_spec
from capacity.domain.fit.unverified import unverified_constraints
from capacity.domain.objects import kinds
from capacity.domain.objects.pods import Pod, PodSpec, Template, Toleration


@dataclass(frozen=True)
class Admitted:
    spec: PodSpec
    unchecked: tuple[Unchecked, ...]
    device_tolerations: tuple[Toleration, ...]  # Those of its tolerations that are expected of the plugin.
    is_lasting: bool  # It holds until admission's rules change, whatever other pods and the nodes do.
    is_local: bool  # Until then, only a change in its own namespace bears on it.

    @property
    def unverified(self) -> list[str]:
        return in_words(self.unchecked)


def admit(template: Template, namespace: str, snapshot: Snapshot, like: Pod | None = None) -> Admitted:
    """Work out the pod that a template becomes. `like` is the running pod that it was taken from."""
    # A pod's own requests default to its limits first. The LimitRange then covers injected containers too.
    mutation = mutate(replace(template, spec=with_field_defaults(template.spec)), namespace, snapshot, like)
    spec = with_defaults(mutation.spec, namespace, snapshot)
    unchecked = [*mutation.unchecked, *named(Topic.CONSTRAINT, unverified_constraints(spec))]
    if spec.runtime_class_name and not snapshot.get(kinds.RUNTIME_CLASS, "", spec.runtime_class_name):
        words = f"RuntimeClass {spec.runtime_class_name}, which is not found"
        unchecked.append(Unchecked(Topic.RUNTIME_CLASS, spec.runtime_class_name, words))

    added: tuple[Toleration, ...] = ()
    untolerated = devices.untolerated(spec)
    if (resources := devices.kept_off_nodes(spec, untolerated, snapshot)) and (
        is_on := devices.adds_tolerations(snapshot)
    ) is not False:
        added = tuple(map(devices.toleration_for, resources))
        if is_on is None:
            words = (
                f"the toleration for {', '.join(resources)}, which it gets only if the API server "
                f"runs {devices.PLUGIN}"
            )
            unchecked.append(Unchecked(Topic.TOLERATION, added, words))
    is_local = mutation.is_local and not untolerated
    if may_ask_for_devices(spec, snapshot):
        demand = demand_of_spec(namespace, {}, spec)
        for words in unverified_devices(demand, snapshot):
            claims = [snapshot.devices.spec_of(each) for each in demand.devices]
            unchecked.append(Unchecked(Topic.DEVICES, (demand.devices, claims), words))
        is_local &= not snapshot.devices.are_asked_by(demand)
    is_lasting = is_local and not mutation.is_learnt
    return Admitted(with_tolerations(spec, added), tuple(unchecked), added, is_lasting, is_local)

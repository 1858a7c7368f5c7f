from capacity.models.access import Access, Identity, Role, TokenLabel
from capacity.models.boosts import Boost
from capacity.models.changes import Change
from capacity.models.history import (
    BufferSample,
    Event,
    Machine,
    NodeArrival,
    Observation,
    ProposalSample,
    ReplicaSample,
    Totals,
)
from capacity.models.mirror import BufferMemory, Cluster, Lease, MirroredObject, ScalerMemory
from capacity.models.pruning import PruningProgress
from capacity.models.results import Buffer, Finding, Hpa, Node, Pool, Vpa, Workload

__all__ = [
    "Access",
    "Boost",
    "Buffer",
    "BufferMemory",
    "BufferSample",
    "Change",
    "Cluster",
    "Event",
    "Finding",
    "Hpa",
    "Identity",
    "Lease",
    "Machine",
    "MirroredObject",
    "Node",
    "NodeArrival",
    "Observation",
    "Pool",
    "ProposalSample",
    "PruningProgress",
    "ReplicaSample",
    "Role",
    "ScalerMemory",
    "TokenLabel",
    "Totals",
    "Vpa",
    "Workload",
]

from capacity.models.access import Access, Role, TokenLabel
from capacity.models.boosts import Boost
from capacity.models.history import BufferSample, Event, Observation, Totals
from capacity.models.mirror import Cluster, Lease, MirroredObject, WriteFailure
from capacity.models.results import Buffer, Finding, Hpa, Vpa

__all__ = [
    "Access",
    "Boost",
    "Buffer",
    "BufferSample",
    "Cluster",
    "Event",
    "Finding",
    "Hpa",
    "Lease",
    "MirroredObject",
    "Observation",
    "Role",
    "TokenLabel",
    "Totals",
    "Vpa",
    "WriteFailure",
]

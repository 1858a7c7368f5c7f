"""Every field of a pod and of a workload, with what Headroom makes of it.

A field or a value that is not listed here makes an answer unverified. A test holds these tables to a real
API server's schema.
"""

from collections.abc import Mapping
from enum import Enum, auto
from typing import Any


class Field(Enum):
    EVALUATED = auto()
    HARMLESS = auto()  # It has no say in where a pod runs, or in how many there are.
    UNCHECKED = auto()  # It has a say, which Headroom does not follow.


# A field's entry may also be the table of its own fields, or the values that are evaluated.
Table = Mapping[str, "Field | Table | tuple[str, ...]"]


def _table(evaluated: str = "", harmless: str = "", unchecked: str = "", **others: Any) -> Table:
    named = {Field.EVALUATED: evaluated, Field.HARMLESS: harmless, Field.UNCHECKED: unchecked}
    return {name: kind for kind, names in named.items() for name in names.split()} | others


_RESOURCES = _table("requests limits claims")
_CONTAINER = _table(
    "name image restartPolicy resizePolicy",
    """args command env envFrom imagePullPolicy lifecycle livenessProbe readinessProbe restartPolicyRules
    securityContext startupProbe stdin stdinOnce terminationMessagePath terminationMessagePolicy tty
    volumeDevices volumeMounts workingDir""",
    resources=_RESOURCES,
    ports=_table("containerPort hostIP hostPort protocol", "name"),
)
_VOLUME = _table(
    "name persistentVolumeClaim ephemeral awsElasticBlockStore azureDisk gcePersistentDisk iscsi rbd",
    """cephfs configMap csi downwardAPI emptyDir fc flexVolume flocker gitRepo glusterfs hostPath image nfs
    photonPersistentDisk projected quobyte scaleIO secret storageos""",
    "azureFile cinder portworxVolume vsphereVolume",  # They count against a node's limit of volumes.
)
_REQUIREMENT = _table("key values", operator=("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"))
_NODE_TERM = _table(matchExpressions=_REQUIREMENT, matchFields=_REQUIREMENT)
_POD_TERM = _table("labelSelector matchLabelKeys mismatchLabelKeys namespaceSelector namespaces topologyKey")
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_POD_AFFINITY = _table(harmless=_PREFERRED, requiredDuringSchedulingIgnoredDuringExecution=_POD_TERM)
_POLICIES = ("Honor", "Ignore")
POD = _table(
    """activeDeadlineSeconds hostNetwork nodeName nodeSelector os overhead preemptionPolicy priority
    priorityClassName resourceClaims runtimeClassName schedulerName schedulingGates""",
    """automountServiceAccountToken dnsConfig dnsPolicy enableServiceLinks ephemeralContainers hostAliases
    hostIPC hostPID hostUsers hostname hostnameOverride imagePullSecrets readinessGates restartPolicy
    securityContext serviceAccount serviceAccountName setHostnameAsFQDN shareProcessNamespace subdomain
    terminationGracePeriodSeconds""",
    containers=_CONTAINER,
    initContainers=_CONTAINER,
    resources=_RESOURCES,
    volumes=_VOLUME,
    tolerations=_table("effect key tolerationSeconds value", operator=("Exists", "Equal", "Gt", "Lt")),
    affinity=_table(
        nodeAffinity=_table(
            _PREFERRED, requiredDuringSchedulingIgnoredDuringExecution=_table(nodeSelectorTerms=_NODE_TERM)
        ),
        podAffinity=_POD_AFFINITY,
        podAntiAffinity=_POD_AFFINITY,
    ),
    topologySpreadConstraints=_table(
        "labelSelector matchLabelKeys maxSkew minDomains topologyKey",
        whenUnsatisfiable=("DoNotSchedule", "ScheduleAnyway"),
        nodeAffinityPolicy=_POLICIES,
        nodeTaintsPolicy=_POLICIES,
    ),
)

_OF_ROLLOUTS = "minReadySeconds progressDeadlineSeconds revisionHistoryLimit"
_UPDATES = _table(
    type=("RollingUpdate", "OnDelete"), rollingUpdate=_table("maxSurge maxUnavailable partition")
)
_REPLICA_SET = _table("replicas selector template", "minReadySeconds")
_JOB = _table(
    "completions parallelism selector suspend template",
    """activeDeadlineSeconds backoffLimit backoffLimitPerIndex completionMode manualSelector maxFailedIndexes
    podFailurePolicy podReplacementPolicy successPolicy ttlSecondsAfterFinished""",
    managedBy=("kubernetes.io/job-controller",),
)
_OF_ARGO = "abortScaleDownDelaySeconds scaleDownDelayRevisionLimit scaleDownDelaySeconds"
_ARGO_STRATEGY = _table(
    canary=_table(
        "antiAffinity dynamicStableScale maxSurge maxUnavailable trafficRouting",
        f"{_OF_ARGO} analysis canaryMetadata canaryService pingPong stableMetadata stableService",
        steps=_table("setCanaryScale setWeight", "analysis pause setHeaderRoute setMirrorRoute"),
    ),
    blueGreen=_table(
        "antiAffinity",
        f"""{_OF_ARGO} activeMetadata activeService autoPromotionEnabled autoPromotionSeconds maxUnavailable
        postPromotionAnalysis prePromotionAnalysis previewMetadata previewReplicaCount previewService""",
    ),
)
WORKLOADS: Mapping[str, Table] = {
    "Deployment": _table(
        "replicas selector template",
        _OF_ROLLOUTS,
        "paused",
        strategy=_table(type=("RollingUpdate", "Recreate"), rollingUpdate=_table("maxSurge maxUnavailable")),
    ),
    "StatefulSet": _table(
        "ordinals replicas selector template volumeClaimTemplates",
        f"{_OF_ROLLOUTS} persistentVolumeClaimRetentionPolicy serviceName",
        podManagementPolicy=("OrderedReady", "Parallel"),
        updateStrategy=_UPDATES,
    ),
    "DaemonSet": _table("selector template", _OF_ROLLOUTS, updateStrategy=_UPDATES),
    "ReplicaSet": _REPLICA_SET,
    "ReplicationController": _REPLICA_SET,
    "Job": _JOB,
    "CronJob": _table(
        "suspend",
        """concurrencyPolicy failedJobsHistoryLimit schedule startingDeadlineSeconds
        successfulJobsHistoryLimit timeZone""",
        jobTemplate=_table(harmless="metadata", spec=_JOB),
    ),
    "Rollout": _table(
        "replicas selector template workloadRef",
        f"{_OF_ROLLOUTS} analysis progressDeadlineAbort restartAt rollbackWindow",
        strategy=_ARGO_STRATEGY,
    ),
}
_MOST_NAMED = 10
_KNOWN = (Field.EVALUATED, Field.HARMLESS)


def unread_in(spec: object, table: Table) -> tuple[str, ...]:
    """Names the fields and values of a manifest's spec that Headroom does not follow."""
    found: dict[str, None] = {}
    _find_unread(spec, table, "", found)
    return tuple(each[:200] for each in found)[:_MOST_NAMED] if found else ()


def _find_unread(value: object, table: Table, path: str, found: dict[str, None]) -> None:
    for item in value if isinstance(value, list) else [value]:
        for name, content in item.items() if isinstance(item, dict) else ():
            entry = table.get(name)
            # To Kubernetes, an empty field is an absent one.
            if entry in _KNOWN or not content:
                continue
            if isinstance(entry, dict):
                _find_unread(content, entry, f"{path}{name}.", found)
            elif not isinstance(entry, tuple):
                found[f"the field {path}{name}"] = None
            elif content not in entry:
                found[f"{path}{name}: {content}"] = None

"""Finds clusters and their credentials, by kubectl's rules or from the pod's service account."""

import os
from pathlib import Path
from typing import Any

import yaml
from kubernetes.client import Configuration
from kubernetes.config import ConfigException, load_incluster_config
from kubernetes.config.kube_config import KubeConfigLoader, KubeConfigMerger

from capacity.config import config
from capacity.errors import HeadroomError

IN_CLUSTER = "in-cluster"
_FIX = "name a valid one with --kubeconfig, or try `headroom demo`"
# The library does not validate a kubeconfig, so one of the wrong shape fails in any of these ways.
_MALFORMED = (ConfigException, yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError)


def chosen_contexts() -> tuple[str, ...]:
    """The contexts that were asked for, or else the current one. Each is known to exist."""
    if _is_in_cluster():
        return config().context[:1] or (IN_CLUSTER,)
    merged = _merged()
    known = [each["name"] for each in merged.config["contexts"]]
    # Of several files the first that names a current context wins, as for kubectl.
    current = filter(None, (each.get("current-context") for each in merged.config_files.values()))
    chosen = config().context or tuple(current)[:1]
    choices = f"choose from {', '.join(known)} with --context" if known else _FIX
    if not chosen:
        raise HeadroomError(f"the kubeconfig {_named()} has no current context: {choices}")
    for context in chosen:
        if context not in known:
            raise HeadroomError(f"the kubeconfig {_named()} has no context {context!r}: {choices}")
    return chosen


def kubectl_context(cluster: str) -> str:
    """Empty in a pod, where the cluster's name is no context of the reader's."""
    return "" if cluster == IN_CLUSTER or _is_in_cluster() else cluster


def load_credentials(context: str) -> Any:
    """The client library's configuration. This runs the context's exec plugin, if it has one."""
    configuration = Configuration()
    try:
        if _is_in_cluster():
            load_incluster_config(configuration)
        else:
            KubeConfigLoader(_merged().config, context, config_base_path=None).load_and_set(configuration)
    except (OSError, *_MALFORMED) as error:
        fix = "mount the pod's service account token" if _is_in_cluster() else _FIX
        raise HeadroomError(f"the context {context!r} cannot be used ({_brief(error)}): {fix}") from error
    return configuration


def _is_in_cluster() -> bool:
    is_named = config().kubeconfig or os.environ.get("KUBECONFIG")
    return "KUBERNETES_SERVICE_HOST" in os.environ and not is_named and not _files()


def _named() -> str:
    return config().kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"


def _files() -> list[Path]:
    paths = [Path(each).expanduser() for each in _named().split(os.pathsep) if each]
    return [path for path in paths if path.exists() and path.stat().st_size]


def _merged() -> Any:
    try:
        if files := _files():
            return KubeConfigMerger(os.pathsep.join(map(str, files)))
    except OSError as error:
        raise HeadroomError(f"cannot read the kubeconfig {_named()} ({error.strerror}): {_FIX}") from error
    except _MALFORMED as error:
        raise HeadroomError(f"the kubeconfig {_named()} is malformed ({_brief(error)}): {_FIX}") from error
    raise HeadroomError(f"the kubeconfig {_named()} is missing or empty: {_FIX}")


def _brief(error: Exception) -> str:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        return f"line {error.problem_mark.line + 1}: {error.problem}"  # Its full text quotes credentials.
    if isinstance(error, AttributeError | KeyError | TypeError):
        return "it lacks the clusters, contexts and users of a kubeconfig"
    return " ".join(str(error).split())[:200]

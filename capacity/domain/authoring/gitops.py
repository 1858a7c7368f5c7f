"""Tools that would undo an edit, by the marks that they leave on what they apply."""

from collections.abc import Mapping

_MARKS = {
    "Argo CD": ("argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance"),
    "Flux": ("kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name"),
    "Helm": ("meta.helm.sh/release-name",),
}


def gitops_warning(labels: Mapping[str, str], annotations: Mapping[str, str]) -> str:
    marks = {**labels, **annotations}
    advice = "and may undo a change made here. Make the change in its source."
    for tool, keys in _MARKS.items():
        if any(key in marks for key in keys):
            return f"{tool} manages this buffer, {advice}"
    if labels.get("app.kubernetes.io/managed-by", "").lower() == "helm":
        return f"Helm manages this buffer, {advice}"
    if "app.kubernetes.io/instance" in labels:  # Argo CD's default mark before 3.0; others set it too.
        return f"By its app.kubernetes.io/instance label, Argo CD or Helm may manage this buffer, {advice}"
    return ""

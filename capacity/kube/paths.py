from urllib.parse import quote

from capacity.domain.objects.kinds import Kind
from capacity.domain.objects.meta import KubeObject


def api_path(api_version: str, plural: str = "", namespace: str = "", name: str = "", sub: str = "") -> str:
    root = "apis" if "/" in api_version else "api"
    scope = ["namespaces", namespace] if namespace else []
    parts = [root, *api_version.split("/"), *scope, plural, name, sub]
    return "".join(f"/{quote(part, safe='')}" for part in parts if part)


def path_of(kind: Kind[KubeObject], namespace: str = "", name: str = "", sub: str = "") -> str:
    return api_path(kind.api_version(), kind.plural, namespace, name, sub)

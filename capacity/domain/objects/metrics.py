from capacity.domain.objects.meta import KubeObject, Resources, Slim, Time


class ContainerMetrics(Slim):
    name: str = ""
    usage: Resources = {}


class PodMetrics(KubeObject):
    timestamp: Time | None = None
    window: str = "0s"
    containers: tuple[ContainerMetrics, ...] = ()

from capacity.domain.objects.kinds import HPA
from capacity.models import Hpa
from capacity.store.filters import HpaFilters
from dashboard import columns
from dashboard.page import ListPage


class Hpas(ListPage):
    template = "dashboard/hpas.html"
    title = "Horizontal pod autoscalers"
    section = "hpas"
    kinds = (HPA,)
    model = Hpa
    filters = HpaFilters
    columns = (
        columns.name(HPA.name),
        *columns.place("hpas"),
        columns.narrowing("hpas", "workload", "Target"),
        columns.number("current_replicas", "Current"),
        columns.number("desired_replicas", "Desired"),
        columns.number("min_replicas", "Min"),
        columns.number("max_replicas", "Max"),
    )

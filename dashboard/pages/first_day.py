"""What the overview says of any cluster, with no buffer, CRD or power."""

from collections.abc import Iterator
from datetime import timedelta
from functools import reduce
from typing import Any

from django.db.models import Sum
from django.utils import timezone
from django.utils.html import format_html

from capacity.access.visibility import visible
from capacity.config import config
from capacity.domain.cost.idle import HOURS_A_MONTH
from capacity.domain.cost.sums import Held, Sums
from capacity.domain.objects.quantity import parse_milli
from capacity.domain.phrases import counted
from capacity.domain.slots import DAY, HOUR
from capacity.domain.waits.starts import Room
from capacity.history.cost_totals import HELD
from capacity.history.samples import by_time, pause_pods_held
from capacity.models import Buffer, BufferSample, Pool, WaitTotal, Workload
from capacity.waits.ranking import WaitQuery
from dashboard import cells
from dashboard.figures import duration, money
from dashboard.navigation import advice_url, pool_link
from dashboard.pages import waits
from dashboard.scope import Scope
from dashboard.tables import Table

_NEAR, _MOST = 0.8, 3
_DAYS_RANKED = 30


def first_day(scope: Scope) -> dict[str, Any]:
    query = waits.query_of(scope)
    waiting = [each for each in query.ranking() if each.waited or each.pending]
    return {
        "waiting": Table.of("Who waits for a node", waits.COLUMNS, query.describe(waiting[:_MOST]), scope),
        "waiting_total": len(waiting),
        "hints": [*_best_buffer(query, scope), *_pools_near_limits(scope), *_pause_pods(scope)],
    }


def _best_buffer(query: WaitQuery, scope: Scope) -> Iterator[str]:
    """Name the workload without a buffer that spent the most time waiting for new nodes."""
    place, since = ("cluster", "namespace", "workload"), timezone.now() - timedelta(days=_DAYS_RANKED)
    totals = query.rows(WaitTotal).filter(
        resolution=DAY, at__gte=since, room=Room.NEW_NODE, workload__regex="^(Deployment|StatefulSet)/"
    )
    sums = totals.values_list(*place).annotate(seconds=Sum("wait_seconds"), count=Sum("pods"))
    ranked = {each[:3]: each[3:] for each in sums.order_by("-seconds")[:50]}
    among = {"workload__in": [key[2] for key in ranked] or [""]}
    existing = set(scope.rows(Workload).filter(**among).values_list(*place))
    helped = set(scope.rows(Buffer).filter(**among).values_list(*place))
    if best := next((key for key in ranked if key in existing and key not in helped), None):
        cluster, (seconds, pods) = next(each for each in scope.clusters if each.pk == best[0]), ranked[best]
        yield format_html(
            "A buffer would help {} most: in the last {} days, {} of it waited {} in all for new nodes.",
            cells.link(advice_url(scope, cluster, *best[1:]), "/".join(best[1:])),
            _DAYS_RANKED,
            counted(int(pods), "pod"),
            duration(int(seconds)),
        )


def _pools_near_limits(scope: Scope) -> list[str]:
    pools = scope.across_namespaces(Pool).only("cluster", "name", "limits")
    near = [
        (parse_milli(each["used"]) / most, pool_link(scope, pool.cluster, pool.name), each)
        for pool in pools
        for each in pool.limits
        if (most := parse_milli(each["limit"])) and parse_milli(each["used"]) >= _NEAR * most
    ]
    return [
        format_html("The pool {} uses {used} of its limit of {limit} {resource}.", link, **limit)
        for _, link, limit in sorted(near, key=lambda each: each[:2], reverse=True)[:_MOST]
    ]


def _pause_pods(scope: Scope) -> Iterator[str]:
    samples = by_time(visible(scope.user, BufferSample), [each.pk for each in scope.clusters])
    own = samples.filter(namespace=scope.namespace) if scope.namespace else samples
    held = pause_pods_held(own).filter(ready_replicas__gt=0).values_list(*HELD)
    month = reduce(Sums.plus, (Held(0, *each).over(HOURS_A_MONTH * HOUR) for each in held), Sums())
    if not month.holding:
        return
    cost = f"leave {month.idle.core_hours:,.0f} core-hours idle a month"
    if (prices := config().prices) and (price := month.price(prices)).cost:
        bound = "at least" if price.left_out_core_hours else "about"
        cost = f"cost {bound} {money(price.cost, prices)} a month"
    cores = f"{month.idle.core_hours / HOURS_A_MONTH:,g}"
    yield format_html("{} hold {} cores, which {}.", cells.link(scope.url("cost"), "Pause pods"), cores, cost)

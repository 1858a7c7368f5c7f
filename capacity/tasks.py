"""Celery's tasks: one for each job in `capacity.engine.jobs`, beat's, and the web process's questions."""

import sys
import threading
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from celery.signals import celeryd_after_setup, task_postrun, worker_init, worker_ready, worker_shutdown
from django.db import connection

from capacity.boosts.publishing import publish
from capacity.boosts.restarts import boost_restarts
from capacity.boosts.reverts import keep_reverting_without_owners, revert
from capacity.boosts.survey import survey
from capacity.boosts.tracking import track_boosts
from capacity.buffers.controller import reconcile
from capacity.buffers.previews import PREVIEWS, prepare_preview
from capacity.config import config
from capacity.engine import jobs
from capacity.engine.alarms import alarms
from capacity.engine.news import pass_news_on
from capacity.engine.ownership import Run, Worker
from capacity.engine.powers import give_up_powers, hold_powers
from capacity.engine.questions import Questions
from capacity.failures.trying import try_failures
from capacity.history.cost_totals import sum_costs
from capacity.history.pruning import prune
from capacity.hpas.controller import review_scalers
from capacity.hpas.scaler import begin_hold
from capacity.inventory.taking import take_inventory
from capacity.mirror.polling import look_up
from capacity.mirror.resync import resync
from capacity.mirror.rows import drop_abandoned_mirrors
from capacity.mirror.snapshots import current_snapshot
from capacity.operations.withdrawal import withdraw
from capacity.pools.review import review_pools
from capacity.self_sizing.keeping import keep_sizes
from capacity.site.celery import app
from capacity.store.connections import release_connection, share_connections, surviving_outages
from capacity.waits.recording import record_waits
from capacity.what_if.asking import WHAT_IFS, prepare_what_if


@cache
def worker() -> Worker:
    """Make it at first use, as the workers that `up` forks must not share a queue."""
    return Worker()


@worker_init.connect
def _size_the_pool(sender: Any, **_: object) -> None:
    """Jobs that wait on a hung cluster take no thread and no connection from the others."""
    # Each job runs once at a time for a cluster. A thread starts only when none is idle.
    sender.concurrency = (
        len(jobs.JOBS) * (len(config().context) + 1) + WHAT_IFS.most_waiting + PREVIEWS.most_waiting
    )
    share_connections()
    sys.setswitchinterval(0.001)  # A job waits this long after each query, while another computes.


@celeryd_after_setup.connect
def _listen_to_own_queue(instance: Any, **_: object) -> None:
    instance.app.amqp.queues.select_add(worker().queue)


@worker_ready.connect
def _claim_clusters(**_: object) -> None:
    begin_hold()
    standing_in = partial(keep_reverting_without_owners, worker().owned)
    for work in (worker().keep_claiming, alarms.keep_ringing, standing_in):
        threading.Thread(target=work, daemon=True).start()


@worker_shutdown.connect
def _give_clusters_up(**_: object) -> None:
    for run in [*worker().owned.values()]:
        give_up_powers(run)
    worker().stop()


@task_postrun.connect
def _let_the_database_go(**_: object) -> None:
    """Give a pooled connection back. Each thread keeps its own to SQLite, without the cached pages."""
    release_connection()
    if connection.vendor == "sqlite" and connection.connection:
        connection.connection.execute("PRAGMA shrink_memory")


@app.task(name=jobs.REQUEST_EVERYWHERE)
def request_everywhere(*job_names: str) -> None:
    for cluster in config().context:
        jobs.request(cluster, *(each for each in jobs.JOBS if each.name in job_names))


@app.task(name=jobs.DROP_MIRRORS)
def _drop_abandoned_mirrors() -> None:
    with surviving_outages("Pruning"):
        drop_abandoned_mirrors()


def _as_owner(job: jobs.Job, work: Callable[[Run], None], cluster: str) -> None:
    if run := worker().run_for(cluster):
        work(run)
        if job.pace_seconds and not run.cluster.is_listed_and_current:
            alarms.set(cluster, job)  # It has put its work off.


def _reconcile(run: Run) -> None:
    try:
        with run.lease.turns.taken(is_urgent=True):
            reconcile(run)
    finally:
        pass_news_on(run)


def _withdraw(run: Run) -> None:
    if run.cluster.withdrawn:
        alarms.set(run.cluster.name, jobs.WITHDRAW)
    withdraw(run)


def _register(job: jobs.Job, work: Callable[[str], None]) -> None:
    def attempt(cluster: str) -> None:
        alarms.note_start(cluster, job)
        try:
            work(cluster)
        except Exception:
            if job.pace_seconds:
                alarms.set(cluster, job)  # It has not come as far as setting its own.
            raise

    @app.task(name=job.task_name)
    def task(cluster: str, queue: str) -> None:
        if cluster in config().context:
            with surviving_outages(f"The job {job.name}"):
                worker().take_turn(job, cluster, queue, partial(attempt, cluster))


def _register_questions(questions: Questions, prepare: Callable[[Run, Any], Callable[..., object]]) -> None:
    @app.task(name=questions.task_name)
    def task(cluster: str, reply_key: str, question: object) -> None:
        with surviving_outages(f"One of the {questions.plural}"):
            if run := worker().run_for(cluster):
                questions.answer(reply_key, current_snapshot(run, is_urgent=True), prepare(run, question))


for _job, _work in {
    jobs.RESYNC: resync,
    jobs.LOOK_UP: look_up,
    jobs.HOLD_POWERS: hold_powers,
    jobs.RECONCILE: _reconcile,
    jobs.PUBLISH: publish,
    jobs.REVIEW_SCALERS: review_scalers,
    jobs.SURVEY: survey,
    jobs.BOOST_RESTARTS: boost_restarts,
    jobs.WITHDRAW: _withdraw,
    jobs.TRACK_BOOSTS: track_boosts,
    jobs.TAKE_INVENTORY: take_inventory,
    jobs.REVIEW_POOLS: review_pools,
    jobs.TRY_FAILURES: try_failures,
    jobs.RECORD_WAITS: record_waits,
    jobs.KEEP_SIZES: keep_sizes,
    jobs.SUM_COSTS: sum_costs,
    jobs.PRUNE: prune,
}.items():
    _register(_job, partial(_as_owner, _job, _work))
_register(jobs.REVERT, partial(revert, lambda cluster: worker().run_for(cluster)))
_register_questions(WHAT_IFS, prepare_what_if)
_register_questions(PREVIEWS, prepare_preview)

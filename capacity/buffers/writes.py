"""Carries an assessment out in the cluster: status, managed templates and placeholders."""

from dataclasses import replace
from datetime import datetime
from functools import partial

import msgspec

from capacity.domain import names
from capacity.domain.buffers import managed_template
from capacity.domain.buffers.keeping import Written, gist, news, next_write
from capacity.domain.buffers.result import BufferResult
from capacity.domain.buffers.status import BufferVerdict
from capacity.domain.findings import ObjectRef, ref
from capacity.domain.objects import kinds
from capacity.domain.objects.buffers import BufferStatus
from capacity.domain.placeholders.injection import Injection
from capacity.domain.placeholders.shape import NAMESPACE_MANIFEST, PRIORITY_CLASS_MANIFEST
from capacity.engine.writes import ClusterWriter
from capacity.kube.buffers import write_status, write_template
from capacity.kube.objects import create, delete, record_event

_WRITE_TEMPLATE = "write the managed PodTemplate"


def write_buffer(
    writer: ClusterWriter, verdict: BufferVerdict, sizes: bool, earlier: Written, now: datetime
) -> Written:
    """Return what to remember. Without `sizes`, only `Provisioning` is written."""
    buffer = verdict.result.buffer
    if buffer.metadata.deletion_timestamp:
        return earlier
    status = (
        verdict.without_false_claim()
        if verdict.writers.controller
        else _own_status(writer, verdict, sizes, now)
    )
    if status is None:
        return earlier
    is_due, written = next_write(verdict, status, earlier, now)
    if not is_due:
        return written
    if not writer.attempt("write the status", ref(buffer), lambda to: write_status(to, buffer, status)):
        return earlier
    if changed := news(buffer.status, status, earlier):
        is_bad = changed.status == "False"
        writer.attempt(
            "record an Event",
            ref(buffer),
            lambda to: record_event(to, kinds.BUFFER, buffer, changed.reason, changed.message, now, is_bad),
            follows_up=True,
        )
        return msgspec.structs.replace(written, announced=gist(changed))
    return written


def _own_status(
    writer: ClusterWriter, verdict: BufferVerdict, sizes: bool, now: datetime
) -> BufferStatus | None:
    """None until the managed template that it points at is in place."""
    result = verdict.result
    buffer, generation = result.buffer, None
    if sizes and result.chunk:
        existing, template = verdict.managed_template, result.chunk.template
        if existing and managed_template.is_current(existing, buffer, template):
            generation = existing.metadata.generation
        else:
            manifest = managed_template.managed_template_manifest(buffer, template)
            write = partial(write_template, manifest=manifest, existing=existing)
            generation = writer.attempt(_WRITE_TEMPLATE, ref(buffer), write)
        # A status without its template would promise what no autoscaler can provide.
        if refusal := writer.refusal(_WRITE_TEMPLATE, ref(buffer)):
            verdict = replace(verdict, result=BufferResult(buffer, f"its PodTemplate is refused: {refusal}"))
        elif generation is None:
            return None
    return verdict.status(sizes, generation, now)


def write_placeholders(writer: ClusterWriter, injection: Injection) -> None:
    for is_lacking, kind, manifest, name in (
        (injection.lacks_namespace, kinds.NAMESPACE, NAMESPACE_MANIFEST, names.PLACEHOLDER_NAMESPACE),
        (
            injection.lacks_priority_class,
            kinds.PRIORITY_CLASS,
            PRIORITY_CLASS_MANIFEST,
            names.PLACEHOLDER_PRIORITY_CLASS,
        ),
    ):
        if is_lacking:
            subject = ObjectRef(kind.name, "", name)
            writer.attempt("prepare placeholders", subject, partial(create, kind=kind, manifest=manifest))
    # Deletions come first, so that the caps hold at every moment.
    namespace = ObjectRef(kinds.NAMESPACE.name, "", names.PLACEHOLDER_NAMESPACE)
    for pod in injection.delete:
        writer.attempt("delete placeholders", namespace, partial(delete, kind=kinds.POD, obj=pod))
    if injection.lacks_namespace or injection.lacks_priority_class:
        return  # Their arrival in the mirror starts the next run.
    for shape, name in injection.create:
        write = partial(create, kind=kinds.POD, manifest=shape.manifest(name))
        writer.attempt("create placeholders", ref(shape.buffer), write)

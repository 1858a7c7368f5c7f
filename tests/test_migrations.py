"""A database that the first release filled opens whole after the last migration."""

from datetime import UTC, datetime
from itertools import count

import pytest
from django.apps import apps
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.db import connection, migrations, models
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.recorder import MigrationRecorder

APP = "capacity"
_numbers = count(1)


def migrate(targets=None):
    """Return the models as they are afterwards."""
    executor = MigrationExecutor(connection)
    return executor.migrate(targets or executor.loader.graph.leaf_nodes()).apps


def drop_tables():
    """A migration need not be reversible, so the way back to the first is through nothing."""
    with connection.schema_editor() as editor:
        for table in connection.introspection.table_names():
            if table.startswith(f"{APP}_"):
                editor.execute(editor.sql_delete_table % {"table": editor.quote_name(table)})
    MigrationRecorder(connection).migration_qs.filter(app=APP).delete()


@pytest.fixture
def first_models(transactional_db):
    drop_tables()
    yield migrate(MigrationExecutor(connection).loader.graph.root_nodes(APP))
    executor = MigrationExecutor(connection)
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):  # The test has failed half way.
        drop_tables()
        migrate()


def value_for(field):
    number = next(_numbers)
    if field.is_relation:
        return fill(field.related_model)
    if field.choices:
        return field.choices[-1][0]
    by_type = {
        models.BooleanField: not field.get_default(),
        models.IntegerField: number,
        models.FloatField: number + 0.5,
        models.DateTimeField: datetime.fromtimestamp(1_700_000_000 + number, UTC),
        models.JSONField: [f"é{number}"] if field.default is list else {"é": number},
        models.CharField: f"v{number}",
        models.TextField: f"é\n{number}",
    }
    return next(value for kind, value in by_type.items() if isinstance(field, kind))


def fill(model, **given):
    """A row with something in every column."""
    fields = [each for each in model._meta.concrete_fields if not isinstance(each, models.AutoField)]
    row = model(**{each.name: value_for(each) for each in fields} | given)
    row.save()
    return row


def follow(tables):
    """Rename and remove in `tables`, rows by model, what the later migrations do in the database."""
    graph = MigrationExecutor(connection).loader.graph
    for key in graph.forwards_plan(graph.leaf_nodes(APP)[0]):
        for step in graph.nodes[key].operations if key[0] == APP else ():
            if isinstance(step, migrations.RenameModel) and step.old_name_lower in tables:
                tables[step.new_name_lower] = tables.pop(step.old_name_lower)
            elif isinstance(step, migrations.DeleteModel):
                tables.pop(step.name_lower, None)
            elif isinstance(step, migrations.RenameField):
                for row in tables.get(step.model_name_lower, ()):
                    if step.old_name in row:
                        row[step.new_name] = row.pop(step.old_name)
            elif isinstance(step, migrations.RemoveField):
                for row in tables.get(step.model_name_lower, ()):
                    row.pop(step.name, None)


def contents(model):
    return list(
        model._base_manager.order_by("pk").values(*(each.name for each in model._meta.concrete_fields))
    )


def test_every_row_of_the_first_schema_is_read_after_the_last_migration(first_models):
    admin = fill(first_models.get_model("auth.User"), password=make_password("kept"))
    tables = [each for each in first_models.get_app_config(APP).get_models() if not each._meta.proxy]
    for model in tables:
        fill(model)
    before = {model._meta.model_name: contents(model) for model in tables}
    assert len(before) > 20
    assert all(before.values())

    migrate()

    follow(before)
    after = {model._meta.model_name: contents(model) for model in apps.get_app_config(APP).get_models()}
    for name, rows in before.items():
        kept = {row["id"]: {field: row[field] for field in rows[0]} for row in after[name]}
        assert [kept.get(row["id"]) for row in rows] == rows, name
    assert User.objects.get(pk=admin.pk).check_password("kept")
    connection.check_constraints()


def test_imports_and_the_reasons_of_boosts_get_their_marks(first_models):
    old = migrate([(APP, "0011_slimmer_mirror")])
    for pods, imported in ((3, 0), (3, 3), (3, 1)):
        fill(old.get_model(APP, "WaitTotal"), pods=pods, imported=imported, wait_seconds=31)
    for reason in ("the nodes have no more room", "Headroom cannot list limitranges"):
        fill(old.get_model(APP, "Boost"), reason=reason)
    span, size = (fill(old.get_model(APP, each)) for each in ("ImportedSpan", "ImportedReplicas"))

    migrate()

    def stored(model, *fields):
        return [*apps.get_model(APP, model).objects.order_by("pk").values_list(*fields)]

    assert stored("WaitTotal", "is_imported", "pods", "wait_seconds") == [
        (False, 3, 31),
        (True, 3, 31),
        (False, 2, 21),
        (True, 1, 10),
    ]
    assert stored("Observation", "is_imported", "start", "end") == [(True, span.start, span.end)]
    assert stored("ReplicaSample", "is_imported", "at", "replicas") == [(True, size.at, size.replicas)]
    assert stored("Boost", "reason_code") == [("no_room",), ("",)]

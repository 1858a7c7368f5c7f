"""A worker collects its oldest garbage rarely, so what each pass makes must go by itself."""

import gc
from datetime import UTC, datetime
from weakref import ref

import pytest

from capacity.domain.fit.derived_tables import JoinedTable, MaskedTable, ReducedTable
from capacity.domain.fit.nodes import NodeTable
from capacity.domain.hpas.assessment import review_hpas
from capacity.domain.hpas.readings import Readings
from capacity.domain.names import ZONE_LABEL
from tests.support.manifests import hpa, node
from tests.support.snapshots import object_of, snapshot_of


@pytest.fixture(autouse=True)
def without_collections():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize(
    "derive",
    [
        lambda whole: whole,
        lambda whole: JoinedTable(whole, NodeTable(())),
        lambda whole: MaskedTable(whole, ["a"]),
        lambda whole: ReducedTable(whole, ["a"]),
    ],
)
def test_a_node_table_goes_with_its_last_user(derive):
    table = derive(NodeTable(object_of(node(name, zone=name)) for name in "ab"))
    assert table.allocatable("cpu") is table.allocatable("cpu")
    assert "b" in table.domains(ZONE_LABEL).values
    gone = ref(table)
    del table
    assert gone() is None


def test_the_review_of_an_hpa_without_a_target_holds_no_samples():
    readings = Readings()
    found = review_hpas(snapshot_of(hpa("lost")), "default", readings, datetime.now(UTC), may_scale=True)
    gone = ref(readings)
    del readings
    assert found.reviews[0].target_error
    assert gone() is None

import pytest

from capacity.domain.pools.catalogue import MOST_BYTES, CatalogueError, read_catalogue

CLEAN = """instance_type,cpu,memory,gpus,on_demand_price,spot_price
m5.large,2,8,,0.096,0.04
g5.xlarge,4,16,1,1.006,
"""


def test_a_row_is_a_machine_with_its_prices():
    machine = read_catalogue(CLEAN.encode())["g5.xlarge"]
    assert {name: each.milli for name, each in machine.capacity.items()} == {
        "cpu": 4000,
        "memory": 16 * 2**30 * 1000,
        "pods": 110_000,
        "nvidia.com/gpu": 1000,
    }
    assert (machine.allocatable["cpu"].milli, machine.on_demand, machine.spot) == (3800, 1.006, None)
    assert machine.labels["karpenter.k8s.aws/instance-family"] == "g5"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").replace("1.006", "1.006E+00").encode("utf-16"),
        ("sep=;\r\n" + CLEAN.replace(",", ";").replace("0.", "0,").replace("1.0", "1,0")).encode(),
        CLEAN.replace("instance_type", "Instance Type").replace(",8,", ', "8 GiB",').encode(),
        (CLEAN.replace("0.096", "$0.096").replace("\n", ",\n") + ",,,,,\n\n").encode(),
        CLEAN.replace("spot_price", "spot_price,notes").replace("0.04", "0.04,café").encode("cp1252"),
    ],
    ids=range(6),
)
def test_it_reads_as_spreadsheets_save_it(saved):
    assert read_catalogue(saved) == read_catalogue(CLEAN.encode())


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("", "it is empty"),
        ("name,cores\n", "line 1: the header has no column instance_type"),
        ("instance_type,spot_prize\n", "line 1: .*rename it to spot_price"),
        (CLEAN + "c5.large,two,4\n", "line 4: cpu is 'two'"),
        (CLEAN + "c5.large,2,\n", "line 4: c5.large needs both"),
        (CLEAN + "c5.large,2,4,,-1\n", "line 4: on_demand_price is '-1'"),
        (CLEAN + "c5.large,2,4,,nan\n", "line 4: on_demand_price is 'nan'"),
        (CLEAN + "c5.large,2,4,,0,085,0,03\n", "line 4: it has more cells"),
        (CLEAN + 'c5.large,2,"1,024"\n', "line 4: memory is '1,024'"),
        (CLEAN + "m5.large,4,8\n", "line 4: m5.large has an earlier row"),
        ("x" * (MOST_BYTES + 1), "larger than the limit"),
    ],
    ids=range(11),
)
def test_a_bad_row_is_named(text, error):
    with pytest.raises(CatalogueError, match=error):
        read_catalogue(text.encode())

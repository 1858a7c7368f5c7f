import pytest

from capacity.buffers.change_log import record_intent
from capacity.models import Change, Workload
from tests.support import rows


def change(cluster, name="web"):
    record_intent(cluster, "shop", name, "editor", {"spec": {"replicas": 2}}, {"spec": {"replicas": "<i>3"}})
    return Change.objects.latest("id")


MAKERS = {
    "cluster": lambda cluster: cluster,
    "workload": lambda _: Workload.objects.first(),
    "hpa": rows.hpa,
    "vpa": rows.vpa,
    "finding": rows.finding,
    "change": change,
}


def assert_read_only(client, row):
    base = f"/admin/capacity/{row._meta.model_name}/"
    page = client.get(f"{base}{row.pk}/change/")
    assert (client.get(base).status_code, page.status_code) == (200, 200)
    assert 'name="_save"' not in page.text
    for action in ("add/", f"{row.pk}/change/", f"{row.pk}/delete/"):
        assert client.post(base + action, {"name": "other", "post": "yes"}).status_code == 403


@pytest.mark.parametrize("kind", MAKERS)
def test_mirrored_kinds_and_the_log_are_read_only_even_for_a_superuser(admin_client, cluster, kind):
    assert_read_only(admin_client, MAKERS[kind](cluster))


def test_buffers_are_read_only_for_a_viewer(client, cluster):
    client.force_login(rows.user())

    assert_read_only(client, rows.buffer(cluster))


def test_a_buffers_log_shows_its_own_changes_before_and_after(editor, cluster):
    buffer, own, _ = rows.buffer(cluster), change(cluster), change(cluster, "other")

    log = editor.get(f"/admin/capacity/buffer/{buffer.pk}/history/", follow=True)

    assert [*log.context["cl"].result_list] == [own]
    cells = "<td>spec.replicas</td><td>2</td><td>&lt;i&gt;3</td>"
    assert cells in editor.get(f"/admin/capacity/change/{own.pk}/change/").text

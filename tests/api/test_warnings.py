from tests.support import rows


def test_an_empty_list_says_which_clusters_it_cannot_speak_for(api):
    rows.cluster("current")
    rows.cluster("guarded", {"CapacityBuffer": "forbidden"})
    rows.stale_cluster("lost")

    def warning(route):
        reply = api.get(f"/api/v1/{route}")
        assert reply.json()["results"] == []
        return reply.get("Warning")

    assert warning("buffers/") == '299 - "guarded: CapacityBuffer is forbidden", 299 - "lost: stale"'
    assert warning("hpas/") == '299 - "lost: stale"'
    assert warning("buffers/?cluster=current") is None

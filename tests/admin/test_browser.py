from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from capacity.buffers.change_log import record_intent, settle
from capacity.models import Change
from tests.dashboard.test_accessibility import COLOURS_ONLY, serious
from tests.support import rows
from tests.support.browser import sign_in

BUFFERS = "/admin/capacity/buffer/"


@pytest.fixture
def admin(live_server, page, transactional_db, cluster):
    sign_in(page, live_server.url, rows.user("editor", "editor").username, rows.PASSWORD)
    return page


def test_the_choices_and_the_preview_follow_what_is_typed(admin, live_server, console_errors):
    admin.goto(f"{live_server.url}{BUFFERS}add/?namespace=bank&workload=Deployment/vault&replicas=6")
    admin.get_by_label("Namespace").select_option("shop")
    for choices in map(admin.locator, ("#id_workload", "#id_template")):
        expect(choices).to_contain_text("web", timeout=90_000)
        expect(choices).to_have_value("")  # New choices, of which none is made for the user.
    admin.locator("#id_workload").select_option(label="Deployment web")
    admin.get_by_label("Name", exact=True).fill("spare")
    admin.get_by_text("4 of 6 spare pods would fit").wait_for()
    expect(admin.locator("#yaml")).to_contain_text("name: web")

    admin.context.clear_cookies()
    admin.get_by_label("Replicas").fill("2")
    admin.get_by_text("The preview is out of date").wait_for()
    console_errors.clear()


def test_a_slow_preview_catches_up_and_one_that_times_out_says_so(admin, live_server, console_errors):
    admin.clock.install()
    admin.goto(f"{live_server.url}{BUFFERS}add/?namespace=shop&name=spare&workload=Deployment/web&replicas=1")
    admin.get_by_text("1 of 1 spare pod would fit").wait_for()
    held = []

    def hold_even_counts(route):
        route.continue_() if "replicas=3" in route.request.post_data else held.append(route)

    def type_replicas(count):
        admin.get_by_label("Replicas").fill(count)
        admin.clock.fast_forward(1000)

    admin.route(lambda url: url.endswith("?preview"), hold_even_counts)
    with admin.expect_request(lambda request: request.method == "POST"):
        type_replicas("2")
    type_replicas("3")
    held.pop().continue_()
    admin.get_by_text("3 of 3 spare pods would fit").wait_for()
    assert console_errors == []

    with admin.expect_request(lambda request: request.method == "POST"):
        type_replicas("4")
    admin.clock.fast_forward(20_000)
    admin.get_by_text("The preview is out of date").wait_for()
    console_errors.clear()


def test_the_change_log_is_in_the_viewers_zone(admin, live_server, cluster):
    settle(
        record_intent(cluster, "shop", "web", "editor", {"spec": {"replicas": 2}}, {"spec": {"replicas": 4}}),
        {"spec": {"replicas": 4}},
    )
    Change.objects.update(at=datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC))
    admin.goto(f"{live_server.url}/admin/capacity/change/")
    expect(admin.locator("#result_list time")).to_contain_text("2 Jan, 12:04:05")  # The browser is in Tokyo.


def test_every_kind_of_page_is_accessible_in_both_themes_and_fits_a_phone(admin, live_server, cluster):
    buffer = rows.buffer(cluster, labels={"kustomize.toolkit.fluxcd.io/name": "apps"})
    settle(
        record_intent(cluster, "shop", "web", "editor", {"spec": {"replicas": 2}}, {"spec": {"replicas": 4}}),
        {"spec": {"replicas": 4}},
    )
    faults = {}

    def check(name):
        admin.emulate_media(color_scheme="dark")
        admin.wait_for_function("() => document.documentElement.dataset.theme === 'dark'")
        faults[name, "dark"] = serious(admin, COLOURS_ONLY)
        admin.emulate_media(color_scheme="light")
        admin.wait_for_function("() => document.documentElement.dataset.theme === 'light'")
        faults[name, "light"] = serious(admin, {"resultTypes": ["violations"]})
        admin.set_viewport_size({"width": 375, "height": 800})
        faults[name, "too wide"] = admin.evaluate("document.documentElement.scrollWidth > innerWidth")
        admin.set_viewport_size({"width": 1440, "height": 900})

    for url in (f"{BUFFERS}{buffer.pk}/delete/", f"{BUFFERS}{buffer.pk}/history/"):
        admin.goto(live_server.url + url)
        check(url)
    admin.locator("#result_list tbody a").click()
    admin.get_by_text("Before and after").wait_for()
    check("a change")
    admin.goto(f"{live_server.url}{BUFFERS}{buffer.pk}/change/")
    admin.locator("#yaml").wait_for()
    check("the form and its preview")
    admin.get_by_label("A new pod shape").check()
    admin.get_by_label("Memory").fill("2GB")
    with admin.expect_navigation():
        admin.locator("#buffer-form").evaluate("form => form.submit()")
    check("the form's errors")
    assert {where: found for where, found in faults.items() if found} == {}

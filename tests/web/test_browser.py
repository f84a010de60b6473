"""The page in real Chromium, against the daemon as a real process."""

import signal
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from edge_runtime.api import Sensor
from edge_runtime.errors import EdgeRuntimeError
from edge_runtime.inspection.results import Verdict
from edge_runtime.station.access.identity import own_identity
from tests.boxes import until
from tests.stations import teach
from tests.web.browser import VIEWS, PlcBeside, Tab
from tests.web.client import LABELS, PASSWORD, Belt, engineer_of, hold_changes, jpeg

# Everything that is shown must lie within the window, and no panel within another's space.
MISPLACED = """() => {
    const boxes = [...document.querySelectorAll(".top > *, .panel, .card, .banner")]
        .filter((one) => !one.parentElement.closest(".panel"))
        .map((one) => [one, one.getBoundingClientRect()]);
    const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 1;
    return boxes.filter(([one, box]) => box.right > innerWidth || box.bottom > innerHeight
        || boxes.some(([other, theirs]) => other !== one && overlap(box, theirs)))
        .map(([one]) => one.className);
}"""


@pytest.fixture
def belt(tmp_path):
    return Belt(tmp_path / "belt").load("washer")


@pytest.fixture
def box(make_box, belt):
    return make_box(camera={"source": belt.source}).start()


@pytest.fixture
def api(box):
    return engineer_of(box)


@pytest.fixture
def tab_of(browser, api):
    """Signs a user in. Afterwards, no console shows an error, and nothing came from elsewhere."""
    tabs = []

    def signed_in(name, tolerated=None, **options):
        tabs.append((Tab(browser, api.url, **options).sign_in(name, PASSWORD), tolerated))
        return tabs[-1][0]

    yield signed_in
    for tab, _ in tabs:
        tab.page.close()
    for tab, tolerated in tabs:
        assert [line for line in tab.errors if not (tolerated and tolerated in line)] == []
        assert [
            url for url in tab.requested if not url.removeprefix("blob:").startswith(api.url)
        ] == []


def lap(plc, belt, part):
    """What the PLC reads most often for a belt full of new shots of `part`."""
    belt.load(part)
    seen = [plc.trigger().tags for _ in range(belt.LENGTH)]
    answers = [(Verdict(tags["Verdict"]).word, tags["ClassName"], tags["ClassId"]) for tags in seen]
    return max(answers, key=answers.count)


def teach_shots(tab, shots, label):
    tab.press(f"Teach {shots} as {label}")
    expect(tab.toast).to_contain_text(f"Taught {shots.replace('shot', 'example')} as {label}.")


def test_from_an_empty_memory_to_an_inspection_and_back(box, belt, api, tab_of):
    tab = tab_of("erin", tolerated="status of 400")
    page = tab.page
    with PlcBeside(box.endpoint) as plc:
        page.get_by_role("link", name="Teach", exact=True).click()
        empty = plc.status()["MemoryChecksum"]
        tab.draw_region(0.15, 0.05, 0.85, 0.95)
        tab.press("Save region")
        expect(tab.toast).to_contain_text("Saved the region")
        assert api.get("live")["region"] == pytest.approx([0.15, 0.05, 0.7, 0.9], abs=0.01)
        until(lambda: plc.status()["MemoryChecksum"] != empty)

        tab.new_class("good", "Pass", 1)
        tab.press("Burst of 10")
        teach_shots(tab, "10 shots", "good")
        tab.new_class("wrong part", "Fail", 2)
        tab.add_files({f"{seed}.jpg": jpeg("nut", seed) for seed in range(12)})
        teach_shots(tab, "12 shots", "wrong part")

        page.get_by_role("link", name="Run").click()
        assert lap(plc, belt, "washer") == ("pass", "good", 1)
        assert lap(plc, belt, "nut") == ("fail", "wrong part", 2)
        before = plc.status()["MemoryChecksum"]
        assert lap(plc, belt, "gear") == ("unknown", "", 0)
        expect(page.locator(".verdict strong")).to_have_text("Unknown")
        expect(page.locator(".strip img")).to_have_count(12)

        page.get_by_role("link", name="Review them").click()
        tab.button("Pick all").first.click()
        tab.press("Name them")
        tab.dialog.get_by_label("Class", exact=True).fill("gear")
        tab.confirm("Teach")
        assert lap(plc, belt, "gear")[:2] == ("recognised", "gear")
        assert plc.status()["MemoryChecksum"] != before

        page.get_by_role("link", name="Memory").click()
        expect(tab.row("gear")).to_contain_text("erin")
        tab.press("Undo", tab.row("gear"))
        tab.confirm("Undo")
        expect(tab.row("gear")).to_have_count(0)
        assert lap(plc, belt, "gear") == ("unknown", "", 0)
        assert plc.status()["MemoryChecksum"] == before

        page.get_by_role("link", name="Teach", exact=True).click()
        tab.draw_region(0.3, 0.3, 0.7, 0.7)
        tab.press("Save region")
        expect(tab.dialog).to_contain_text("parts in Review")
        tab.confirm("Change it")
        expect(tab.dialog).to_contain_text("22 examples, taught through another region")
        tab.confirm("Cancel")
        assert plc.status()["MemoryChecksum"] == before


def test_labels_and_file_names_stay_text(api, tab_of):
    tab = tab_of("erin", tolerated="status of 422")
    tab.show("teach")
    for seed, label in enumerate(LABELS):
        tab.new_class(label, "Fail")
        tab.add_files({"x.jpg": jpeg("washer", seed)})
        teach_shots(tab, "1 shot", label)
    dropped = tab.page.evaluate_handle(
        """() => {
            const dropped = new DataTransfer();
            dropped.items.add(new File(["no image"], "<img src=x>.jpg"));
            return dropped;
        }"""
    )
    tab.page.dispatch_event(".shots", "drop", {"dataTransfer": dropped})
    expect(tab.dialog).to_contain_text("<img src=x>.jpg")
    tab.confirm("Close")
    assert {row["label"] for row in api.get("classes")["items"]} == set(LABELS)
    for view in ("teach", "memory/taught", "memory/classes", "memory/changes"):
        tab.show(view)
        for label in LABELS:
            expect(tab.page.locator("main")).to_contain_text(label)


def test_each_role_is_offered_what_it_may_do(api, tab_of):
    api.teach("nut", seeds=range(2))
    offers = {
        "run": ("Inspect now", None),
        "teach": ("Capture", "Draw region"),
        "memory/taught": ("Undo", None),
        "memory/checkpoints": (None, "Save checkpoint"),
        "memory/recipes": (None, "Edit"),
        "system": (None, "Prove the reject gate"),
    }
    for rank, name in enumerate(("vera", "otto", "erin")):
        tab = tab_of(name)
        for view, buttons in offers.items():
            tab.show(view)
            for needed, button in enumerate(buttons, 1):
                if button:
                    expect(tab.button(button)).to_have_count(int(rank >= needed))
        tab.show("run")
        expect(tab.page.locator(".hints")).to_contain_text("No class has the verdict Pass")
        for link in ("Set verdicts", "Set up"):
            expect(tab.page.get_by_role("link", name=link)).to_have_count(int(name == "erin"))
        tab.press("Sign out")
        expect(tab.button("Sign in")).to_be_visible()
        assert tab.page.evaluate("localStorage.length + sessionStorage.length") == 0


def test_an_operator_corrects_a_part_by_touch_and_takes_it_back(api, tab_of):
    api.teach("nut", seeds=range(2))
    tab = tab_of("otto", "401", has_touch=True)  # A poll may cross the signing out.
    tab.button("Inspect now").tap()
    tab.page.locator(".strip .tile").tap()
    tab.dialog.get_by_role("button", name="nut").tap()
    tab.confirm("Teach")
    assert api.get("batches")["items"][0]["who"] == "otto"
    expect(tab.page.locator(".strip .tile")).to_contain_text("Taught")
    tab.button("Undo", tab.toast).tap()
    expect(tab.toast).to_contain_text("Undid 1 example")
    tab.press("Sign out")
    expect(tab.toast).to_have_count(0)
    assert api.get("status")["classes"] == {"nut": 2}


def test_an_engineer_pins_rolls_back_makes_a_recipe_and_takes_a_backup(api, tab_of):
    api.teach("nut", seeds=range(2))
    tab = tab_of("erin")
    tab.show("memory/checkpoints")
    tab.press("Save checkpoint")
    tab.dialog.get_by_label("Name").fill("validated")
    tab.confirm("Save")
    tab.press("Pin", tab.row("validated"))
    tab.confirm("Pin")
    expect(tab.page.locator(".pills")).to_contain_text("Pinned: validated")
    api.teach("gear", seeds=range(3))
    tab.press("Roll back", tab.row("validated"))
    expect(tab.dialog).to_contain_text("3 examples will go")
    tab.confirm("Roll back")
    tab.press("Unpin")
    tab.confirm("Unpin")
    assert [api.get("status")[key] for key in ("classes", "pinned")] == [{"nut": 2}, None]
    with tab.page.expect_download() as download:
        tab.press("Download a backup")
        expect(tab.dialog).to_contain_text("Keys, certificates and passwords are left out")
        tab.confirm("Download")
    assert download.value.path().read_bytes().startswith(b"PK")

    tab.show("memory/recipes")
    tab.press("New recipe")
    tab.dialog.get_by_label("Product").fill("housing")
    tab.confirm("Save")
    expect(tab.row("housing")).to_be_visible()
    tab.show("teach")
    tab.page.get_by_label("Recipe", exact=True).select_option("2")
    tab.new_class("good")
    tab.press("Capture")
    teach_shots(tab, "1 shot", "good")
    assert [one["examples"] for one in api.get("recipes")["items"]] == [2, 1]


def test_an_engineer_accepts_a_peer_s_changes_and_trusts_a_plc(box, api, tab_of):
    api.teach("nut", seeds=range(2))
    box.stop(), hold_changes(box, 3)
    box.configure(opcua=box.tables["opcua"] | {"secure_loopback": True})
    box.start()
    identity = own_identity(box.folder, "plc")
    for offered in (None, identity):
        with pytest.raises(EdgeRuntimeError), PlcBeside(box.endpoint, identity=offered):
            pass
    tab = tab_of("erin")
    tab.show("system")
    expect(tab.page.locator("main")).to_contain_text("it does not encrypt")
    tab.press("Show held changes")
    expect(tab.dialog).to_contain_text("3 examples added")
    tab.confirm("Accept")
    assert api.get("status")["classes"] == {"held": 3, "nut": 2}
    tab.press("Trust")
    tab.confirm("Trust")
    with PlcBeside(box.endpoint, identity=identity) as plc:
        assert plc.trigger().verdict != Verdict.ERROR
        expect(tab.page.locator("main")).to_contain_text("Owns the trigger")


def test_no_old_pass_is_shown_while_the_camera_or_the_box_is_away(box, belt, api, tab_of):
    api.teach("washer")
    api.post("classes/change", label="washer", verdict="pass")
    until(lambda: api.post("inspect")["verdict"] == "pass")
    tab = tab_of("vera", tolerated="Failed to load resource")
    verdict, image = tab.page.locator(".verdict strong"), tab.page.locator("canvas")
    expect(verdict).to_have_text("Pass")
    expect(image).to_be_visible()

    box.process.send_signal(signal.SIGSTOP)  # As a pulled cable: no answer, and no refusal.
    try:
        expect(verdict).to_have_text("Offline")
        expect(image).to_be_hidden()
    finally:
        box.process.send_signal(signal.SIGCONT)
    expect(image).to_be_visible()

    belt.clear()
    until(lambda: api.post("inspect") and not api.get("live")["line"]["ready"])
    expect(verdict).to_have_text("Not ready")
    expect(image).to_be_hidden()

    belt.load("nut")
    until(lambda: api.get("live")["line"]["ready"])
    expect(verdict).to_have_text("Waiting")

    box.stop()
    expect(verdict).to_have_text("Offline")
    box.start()
    expect(verdict).to_have_text("Waiting")
    api.post("inspect")
    expect(verdict).to_have_text("Unknown")

    box.process.send_signal(signal.SIGSTOP)
    try:
        tab.press("Sign out")
        expect(verdict).to_have_count(0)
    finally:
        box.process.send_signal(signal.SIGCONT)


def test_a_large_memory_with_warnings_fits_the_panel_and_can_be_searched(box, belt, api, tab_of):
    with Sensor(config=box.config) as sensor, PlcBeside(box.endpoint) as plc:
        for number in range(60):
            teach(sensor.station, f"{'W' * 70} {number}", 1)
        api.teach("nut", seeds=range(3))
        lap(plc, belt, "gear")
    api.post("force", verdict="fail", parts=5)
    api.post("recipes/change", recipe=1, name="W" * 80)
    api.post("checkpoints/pin", checkpoint=api.post("checkpoints/save", name="W" * 80)["id"])
    tab = tab_of("erin")
    expect(tab.page.get_by_role("alert")).to_have_count(2)
    for view in VIEWS:
        tab.show(view)
        assert view == "system" or tab.page.evaluate(MISPLACED) == [], view

    tab.show("memory/classes")
    expect(tab.page.locator("tbody tr")).to_have_count(50)
    tab.press("Next page")
    expect(tab.page.locator("tbody tr")).to_have_count(11)
    tab.page.get_by_label("Find a class").fill("w 59")
    expect(tab.page.locator("tbody tr")).to_have_count(1)


def test_another_site_in_the_same_browser_can_do_nothing(api, browser, tmp_path):
    api.teach("nut", seeds=range(2))
    (site := tmp_path / "site").mkdir()
    (site / "index.html").write_text(f'<iframe src="{api.url}"></iframe>')
    handler = partial(SimpleHTTPRequestHandler, directory=site)
    with browser.new_context() as profile, ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        ours, other = profile.new_page(), profile.new_page()
        ours.goto(api.post("sign-in-link")["url"])
        expect(ours.locator(".user")).to_contain_text("erin")
        assert "link=" not in ours.url
        other.goto(f"http://127.0.0.1:{server.server_port}/")
        server.shutdown()
        loaded = other.evaluate(
            """async (url) => {
                const form = { method: "POST", mode: "no-cors", body: '{"label": "nut"}' };
                const tries = [
                    fetch(`${url}/api/undo`, { ...form, credentials: "include" }),
                    fetch(`${url}/api/live`, { credentials: "include" }),
                    Object.assign(new Image(), { src: `${url}/api/camera.jpg` }).decode(),
                ];
                return (await Promise.allSettled(tries)).map(({ status }) => status);
            }""",
            api.url,
        )
        assert loaded == ["rejected"] * 3
        assert other.frames[1].locator("#app").count() == 0
    assert api.get("status")["classes"] == {"nut": 2}

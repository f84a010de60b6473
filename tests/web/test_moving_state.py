"""The page in real Chromium while the box moves on: a line runs, and other people work.

The tests share one box and two tabs. Each has a recipe and a product of its own.
"""

import itertools
import re
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from playwright.sync_api import expect

from edge_runtime.cameras.drawing import draw
from edge_runtime.errors import StoreError
from edge_runtime.memory.records import Revoke
from edge_runtime.station.access.users import Role
from edge_runtime.station.production.recent import RecentParts
from tests.boxes import until
from tests.web.browser import Tab
from tests.web.client import PASSWORD, jpeg
from tests.web.served import Served

QUEUE = 12
_RECIPES = itertools.count(2)


@pytest.fixture(scope="module")
def cell(browser, tmp_path_factory):
    with Served(tmp_path_factory.mktemp("cell"), web={"review_queue": QUEUE}) as served:
        profile = browser.new_context(locale="en-GB")
        erin, otto = (
            Tab(profile, served.page.url).sign_in(name, PASSWORD) for name in ("erin", "otto")
        )
        yield SimpleNamespace(served=served, erin=erin, otto=otto)
        profile.close()
    assert [line for line in erin.errors + otto.errors if "Failed to load" not in line] == []


@pytest.fixture
def line(cell):
    """The line runs a new recipe, and both tabs follow it."""
    served, number = cell.served, next(_RECIPES)
    served.api.post("recipes/change", recipe=number, product=f"product {number}")
    served.api.post("recipes/run", recipe=number)
    for tab in (cell.erin, cell.otto):
        tab.page.unroute_all()
        tab.page.evaluate("document.querySelectorAll('dialog').forEach((one) => one.close())")
        tab.show("system")
        expect(tab.page.locator(".choice")).to_contain_text(f"product {number}")
    served.number, served.operator = number, served.clients[Role.OPERATOR]
    return served


@pytest.fixture
def erin(cell, line):
    return cell.erin


@pytest.fixture
def otto(cell, line):
    return cell.otto


@contextmanager
def running(line):
    stop = threading.Event()

    def run():
        while not stop.wait(0.02):
            line.station.line.inspect("continuous")

    (thread := threading.Thread(target=run)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def verdicts(line):
    return {row["label"]: row["verdict"] for row in line.api.get("classes")["items"]}


def ruled(line, label, verdict, part=None, seeds=range(5), **more):
    line.api.post("classes/change", label=label, verdict=verdict, **more)
    return line.api.teach(label, part, seeds)["batch"]


def pick_class(tab, label):
    tab.page.locator(".choose").filter(has_text=label).click()


def test_a_new_class_is_kept_and_never_takes_over_another(line, erin, otto):
    ruled(line, "Größe", "fail", "nut", range(1), number=7)
    erin.show("teach")
    erin.press("New class")
    erin.dialog.get_by_label("Name").fill("GRÖSSE")
    erin.dialog.get_by_label("Pass", exact=True).check()
    erin.press("Create")
    expect(erin.dialog).to_contain_text("There is a class “Größe” already")
    erin.dialog.get_by_label("Name").fill("good")
    erin.dialog.get_by_label("Number for the PLC").fill("7")
    erin.press("Create")
    expect(erin.dialog).to_contain_text("Number 7 is also that of Größe")
    erin.confirm("Go ahead")
    expect(erin.page.locator(".rows")).to_contain_text("also that of good")

    checksum = line.api.get("status")["checksum"]
    otto.show("teach")
    otto.new_class("bent")
    expect(erin.page.locator(".rows")).to_contain_text("bent")
    assert verdicts(line) == {"bent": "recognised", "good": "pass", "Größe": "fail"}
    assert line.api.get("status")["checksum"] == checksum


def test_a_class_that_someone_has_changed_is_not_reverted(line, erin):
    ruled(line, "dent", "pass", "nut", range(2))
    erin.show("memory/classes")
    expect(erin.row("dent")).to_contain_text("Too few to pass")
    erin.press("Change dent")
    erin.dialog.get_by_label("Number for the PLC").fill("3")
    line.api.post("classes/change", label="dent", verdict="fail")
    erin.press("Save")
    expect(erin.dialog).to_contain_text("This class has changed since it was shown")
    expect(erin.dialog.get_by_label("Fail", exact=True)).to_be_checked()

    erin.press("Rename")
    erin.dialog.get_by_label("Name").fill("Dented")
    erin.confirm("Rename")
    assert verdicts(line) == {"Dented": "fail"}
    erin.press("Change Dented")
    erin.press("Delete")
    expect(erin.dialog).to_contain_text("Its 2 examples")
    erin.confirm("Delete")
    assert verdicts(line) == {}


def test_frames_that_show_nothing_are_left_out_and_named(line, otto):
    ruled(line, "good", "pass", "washer")
    otto.show("teach")
    for level, word in ((0, "dark"), (255, "bright")):
        line.belt.load(lambda _, level=level: np.full((480, 640, 3), level, np.uint8))
        otto.press("Capture")
        shot = otto.page.get_by_role("button", name=re.compile(f"Shot at .*{word}"))
        expect(shot).to_have_attribute("aria-pressed", "false")
        expect(otto.button("Capture")).to_be_focused()
    otto.press("Clear")

    otto.show("run")
    line.run(lambda _: np.zeros((480, 640, 3), np.uint8))
    expect(otto.page.locator(".hints")).to_contain_text(re.compile("no contrast|much darker"))
    expect(otto.page.get_by_role("link", name="Review them")).to_have_count(0)
    line.run("washer"), line.run("washer")


def test_examples_leave_a_class_only_when_asked_and_their_undo_says_where_to(line, erin, otto):
    ruled(line, "good", "pass", "washer")
    ruled(line, "cracked", "fail", "cracked-washer", range(2))
    for tab in (otto, erin):
        tab.show("teach")
        pick_class(tab, "good")
        tab.add_files({"a.jpg": jpeg("cracked-washer", 0)})
        tab.press("Teach 1 shot as good")
        expect(tab.dialog).to_contain_text("takes 1 example from another class: 1 of cracked")
        expect(tab.dialog).to_contain_text(f"product product {line.number}")
        tab.confirm("Go ahead")
        refusal = tab.toast if tab is otto else tab.dialog
        expect(refusal).to_contain_text("1 failing example would pass")
    erin.confirm("Cancel")
    assert line.classes() == {"cracked": 2, "good": 5}

    wrong = line.api.teach("good", "nut", [9])["batch"]
    line.api.post("relabel", batch=wrong, to="cracked")
    erin.show("memory/taught")
    erin.button("Undo", erin.page.locator("tbody")).first.click()
    expect(erin.dialog).to_contain_text("1 example will go back to a class that passes: good")
    erin.confirm("Cancel")
    erin.show("memory/changes")
    expect(erin.row("Relabelled 1").first).to_contain_text("cracked")


def test_an_undo_or_a_rollback_does_only_what_it_showed(line, erin):
    line.api.post("checkpoints/save", name="before nuts")
    line.api.teach("nut", seeds=range(2))
    steps = (("memory/checkpoints", "before nuts", "Roll back"), ("memory/classes", "nut", "Undo"))
    for shown, (view, row, verb) in enumerate(steps, 2):
        erin.show(view)
        erin.press(verb, erin.row(row).first)
        expect(erin.dialog).to_contain_text(f"{shown} examples will")
        line.operator.teach("nut", seeds=[shown])
        erin.press(verb, erin.dialog.locator("form"))
        expect(erin.dialog).to_contain_text(f"{shown + 1} examples will")
        assert line.classes() == {"nut": shown + 1}
        erin.confirm("Cancel" if verb == "Roll back" else verb)
    assert line.classes() == {}
    assert "4 examples of nut" in line.api.get("history")["items"][0]["what"]


def test_shots_are_kept_or_asked_about(line, erin, otto):
    otto.show("teach")
    held = []
    otto.page.route("**/shots/upload*", lambda route: held.append(route), times=1)
    otto.add_files({"a.jpg": jpeg("nut", 1)})
    otto.add_files({"b.jpg": jpeg("nut", 2)})
    expect(otto.page.get_by_text("2 to go")).to_be_visible()
    held[0].continue_()
    tiles = otto.page.locator(".tray .tile")
    expect(tiles).to_have_count(2)
    tiles.first.click()
    otto.show("run"), otto.show("teach")
    expect(otto.page.locator(".tray [aria-pressed=true]")).to_have_count(1)

    otto.page.route("**/shots/capture", lambda _: None)
    otto.press("Capture"), otto.press("Stop")
    expect(otto.button("Stop")).to_be_hidden()

    erin.show("teach")
    erin.draw_region(0.2, 0.2, 0.8, 0.8)
    erin.page.get_by_role("link", name="Run").click()
    expect(erin.dialog).to_contain_text("You would lose the region that you drew")
    erin.confirm("Cancel")
    erin.press("Capture")
    expect(erin.dialog).to_contain_text("Save the region first?")
    erin.press("Save region", erin.dialog)
    expect(erin.dialog).to_contain_text("would be lost: 2 shots of otto")
    erin.confirm("Change it")
    expect(erin.page.locator(".tray .tile")).to_have_count(1)
    assert line.api.get("shots")["by_user"] == {"erin": 1}
    expect(otto.page.locator(".shots")).to_contain_text("2 shots of yours cannot be taught")


def test_a_lost_reply_gives_the_first_outcome_as_the_user_shown(line, otto):
    def lose_reply(route):
        route.fetch()
        route.abort()

    otto.show("teach")
    otto.new_class("nut")
    otto.add_files({"a.jpg": jpeg("nut")})
    otto.page.route("**/shots/teach", lose_reply, times=1)
    otto.press("Teach 1 shot as nut")
    expect(otto.toast).to_contain_text("Taught 1 example as nut")
    assert line.api.get("batches")["items"][0]["who"] == "otto"  # Erin's tab is in this browser.

    otto.page.route("**/api/undo", lose_reply)
    otto.press("Undo", otto.toast)
    expect(otto.toast).to_contain_text("may or may not be done")
    otto.page.unroute_all()
    otto.press("Messages")
    otto.button("Undo", otto.dialog).first.click()
    expect(otto.dialog.locator(".toast")).to_contain_text("Undid 1 example")


def test_review_names_what_was_picked_while_the_queue_overflows(line, otto):
    line.run("gear")
    otto.show("review/unknown")
    for button in otto.button("Pick all").all():
        button.click()
    otto.press("Name them")
    otto.confirm("Cancel")
    line.belt.load("bolt")
    with running(line):
        until(lambda: line.api.get("review")["dropped"] >= QUEUE)
        otto.press("Name them")
        otto.dialog.get_by_label("Class", exact=True).fill("gear")
        otto.confirm("Teach")
    assert line.classes() == {"gear": QUEUE}

    images = [one["image"] for group in line.api.get("review")["groups"] for one in group["items"]]
    otto.press("Refresh")
    expect(otto.page.locator(".tile")).to_have_count(len(images))
    for button in otto.button("Pick all").all():
        button.click()
    line.api.post("review/teach", images=images[:1], label="bolt")
    otto.press("Dismiss")
    expect(otto.toast).to_contain_text("1 part was taught as “bolt” by erin already")


def test_confirm_all_takes_one_group_and_an_undo_brings_the_parts_back(line, otto):
    line.run("gear", "bolt")
    batches = [line.api.teach(label)["batch"] for label in ("gear", "bolt")]
    otto.show("review/unknown")
    offers = otto.button("Confirm all")
    expect(offers).to_have_count(2)
    box = offers.first.bounding_box()
    for _ in range(2):
        otto.page.mouse.click(box["x"] + 10, box["y"] + 10)
        expect(otto.page.get_by_text("Confirmed")).to_have_count(1)
    assert line.api.get("batches")["total"] == 3

    otto.press("Undo", otto.toast)
    expect(offers).to_have_count(2)
    assert line.api.get("review")["total"] == 12
    for batch in batches:
        line.api.post("undo", batch=batch)
    expect(offers).to_have_count(0)


def test_a_recent_part_says_what_it_is_and_can_be_corrected_after_it_expired(
    line, otto, monkeypatch
):
    names = [f"a name that is long enough to be cut, number {number}" for number in (1, 2)]
    for seed, name in enumerate(names):
        line.api.teach(name, "gear", [seed])
    line.belt.load("nut")
    line.api.post("trigger", serial="A12-0007")
    otto.show("review/recent")
    tile = otto.page.get_by_role("button", name=re.compile(r"Unknown, .*A12-0007, \d\d:\d\d"))
    expect(otto.page.locator(".tile")).to_have_count(1)  # Other recipes have had parts too.
    expect(tile).to_contain_text("HTTP trigger")
    tile.click()
    monkeypatch.setattr(line.station.production, "recent", RecentParts())  # As 256 parts later.
    otto.press("Correct them")
    offer = otto.dialog.get_by_role("button", name=names[1])
    assert offer.locator("bdi").evaluate("(one) => one.scrollWidth <= one.clientWidth")
    offer.click()
    otto.confirm("Teach")
    expect(tile).to_contain_text(f"Taught as {names[1]}")


def test_the_running_recipe_is_changed_only_after_a_warning_and_rolls_back(line, erin):
    early = line.api.post("checkpoints/save", name="too early")["name"]
    ruled(line, "good", "pass", "washer")
    line.api.post("checkpoints/save", name="validated")
    checksum = line.api.get("live")["line"]["checksum"]
    erin.show("memory/checkpoints")
    erin.press("Pin", erin.row(early))
    erin.press("Pin", erin.dialog)
    expect(erin.dialog).to_contain_text("which passed no part then")
    erin.confirm("Cancel"), erin.confirm("Cancel")

    for verb, warning in (("Save", "rejects every part"), ("Delete", "stops until")):
        erin.show("memory/recipes")
        erin.press("Edit", erin.row("Running"))
        erin.dialog.get_by_label("Product").fill("other")
        for _ in range(1 + (verb == "Delete")):
            erin.press(verb, erin.dialog.locator("form"))
        expect(erin.dialog).to_contain_text(warning)
        erin.confirm("Go ahead")
        until(lambda: line.api.get("live")["line"]["checksum"] != checksum)
        expect(erin.page.get_by_label("Recipe", exact=True)).not_to_contain_text(
            f"product {line.number}"
        )
        erin.show("memory/checkpoints")
        erin.press("Roll back", erin.row("validated"))
        expect(erin.dialog).to_contain_text(f"Recipe {line.number} of this box goes back too")
        # The recipe's return closes the dialog, which can be before the answer comes.
        with erin.page.expect_response("**/checkpoints/rollback"):
            erin.confirm("Roll back")
        assert line.api.get("live")["line"]["checksum"] == checksum


def test_a_rollback_that_brings_an_emptied_class_back_runs_the_line(line, erin):
    ruled(line, "nut", "fail", seeds=range(2))
    line.api.post("checkpoints/save", name="with nuts")
    station = line.station
    ids = tuple(add.id for add in station.teaching.adds(f"product {line.number}"))
    station.peers.receive([Revoke(**station.database.stamp("peer", "1" * 12), targets=ids)], "peer")
    expect(erin.page.locator(".notices")).to_contain_text("has lost all its examples")
    erin.show("memory/checkpoints")
    erin.press("Roll back", erin.row("with nuts"))
    erin.confirm("Roll back")
    expect(erin.page.locator(".pills")).to_contain_text("Ready")
    assert line.api.get("status")["line"]["ready"]


def test_a_changeover_takes_the_verdict_down_but_not_the_chosen_recipe(line, erin):
    ruled(line, "good", "pass", "washer")
    erin.show("teach")
    erin.page.get_by_label("Recipe", exact=True).select_option("1")
    erin.show("run")
    line.belt.load(lambda _: draw("washer", 0))
    line.api.post("inspect")
    verdict = erin.page.locator(".verdict strong")
    expect(verdict).to_have_text("Pass")
    line.api.post("recipes/change", recipe=999, product=f"product {line.number}")
    for number in (999, line.number):
        line.api.post("recipes/run", recipe=number)
        expect(erin.page.locator(".choice")).to_contain_text(f"{number} · ")
        expect(verdict).to_have_text("Waiting")

    erin.page.reload()
    erin.show("teach")
    erin.new_class("nut")
    erin.add_files({"a.jpg": jpeg("nut")})
    erin.press("Teach 1 shot as nut")
    expect(erin.toast).to_contain_text("Taught 1 example")
    assert line.api.get("status", recipe=1)["classes"] == {"nut": 1}
    erin.page.evaluate("sessionStorage.removeItem('chosen-recipe')")


def test_picks_outlast_a_page_and_the_focus_a_new_part(line, otto):
    line.belt.load("nut")
    for _ in range(65):
        line.api.post("inspect")
    otto.show("review/recent")
    tile = otto.page.locator(".tile[aria-pressed=false]").first
    tile.click()
    otto.press("Next page")
    expect(otto.page.locator(".tile")).to_have_count(1)
    tile.click()
    expect(otto.page.locator(".bar")).to_contain_text("2 parts picked")

    otto.show("run")
    otto.page.locator(".strip .tile").first.focus()
    key = otto.page.evaluate("document.activeElement.dataset.key")
    line.api.post("inspect")
    parts = line.station.production.counts.parts
    expect(otto.page.locator(".figures")).to_contain_text(f"Parts{parts}")
    assert otto.page.evaluate("document.activeElement.dataset.key") == key
    otto.press("Reset")
    otto.confirm("Reset")
    expect(otto.page.locator(".figures")).not_to_contain_text("ms")


def test_a_recipe_s_model_changes_only_after_its_cost_is_told(line, erin):
    line.api.teach("nut", seeds=range(1))
    erin.show("memory/recipes")
    erin.press("Edit", erin.row("Running"))
    erin.dialog.get_by_label("Fast").check()
    erin.press("Save")
    expect(erin.dialog).to_contain_text("will need teaching again: nut")
    erin.confirm("Go ahead")
    expect(erin.row("Running")).to_contain_text("Fast")


def test_stale_classes_are_named_and_can_be_kept(line, erin):
    ruled(line, "good", "pass", "washer")
    line.api.post("recipes/change", recipe=line.number, region=[0, 0, 0.99, 1], confirmed=True)
    erin.show("teach")
    expect(erin.page.locator(".classes")).to_contain_text("so nothing passes: good")
    erin.press("Same view")
    erin.confirm("They show the same")
    expect(erin.page.locator(".classes .banner")).to_have_count(0)
    assert line.api.get("status")["stale"] == []


def test_system_shows_a_camera_without_images_and_a_disk_that_fails(line, erin, monkeypatch):
    def fail(*_):
        raise StoreError("the data folder cannot be written: Read-only file system")

    cards = erin.page.locator(".cards > .panel > header")
    for file in line.belt.folder.iterdir():
        file.write_text("<html>Please log in</html>")
    for _ in range(3):
        line.api.post("inspect")
    with monkeypatch.context() as patched:
        patched.setattr(line.station.database.store, "commit", fail)
        assert line.api.send("POST", "/api/checkpoints/save").status == 507
    expect(cards.filter(has_text="Camera")).to_contain_text("Fault")
    expect(cards.filter(has_text="Disk")).to_contain_text("Cannot be written")
    line.run("washer")


def test_numbers_and_messages_are_worded_truly(erin):
    words = erin.page.evaluate(
        """async () => {
            const { capital, percent } = await import("./format.js");
            return [1 / 241, 240 / 241, 1e-6, 0, 0.5].map(percent)
                .concat(["http://box failed", "the box failed"].map(capital));
        }"""
    )
    assert words == ["0.4%", "99.6%", "<0.1%", "0%", "50%", "http://box failed", "The box failed"]


def test_the_page_says_when_the_box_is_away_at_load(erin):
    erin.page.route("**/api/**", lambda route: route.abort())
    erin.page.reload()
    expect(erin.page.get_by_role("alert")).to_contain_text("The box does not answer")
    erin.page.unroute_all()
    expect(erin.page.locator(".user")).to_contain_text("erin")

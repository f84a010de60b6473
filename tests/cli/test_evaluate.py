import json
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from edge_runtime import Sensor
from edge_runtime.cli.evaluation.summary import percent
from edge_runtime.station.evaluation.scores import upper_bound
from edge_runtime.station.state import snapshots
from tests import stations
from tests.boxes import Box
from tests.needs import program

HOSTILE = '<img src=x onerror="alert(1)"> $\\frac$ & ナット'


@pytest.fixture(scope="module")
def taught(tmp_path_factory, parts):
    box = Box(tmp_path_factory.mktemp("taught") / "box")
    with Sensor(config=box.settings) as sensor:
        sensor.learn(parts / "train")
        sensor.set_class("nut", verdict="pass")
    return box


@pytest.fixture
def box(make_box, taught):
    box = make_box()
    shutil.copytree(taught.data, box.data)
    return box


def folder_of(root, **classes):
    for name, source in classes.items():
        shutil.copytree(source, root / "images" / name)
    return root / "images"


@pytest.mark.parametrize("with_daemon", [False, True], ids=["alone", "daemon"])
def test_the_figures_are_those_of_classify(box, parts, tmp_path, with_daemon):
    test = parts / "test"
    # Both "bolt" and "cracked" hold nuts, so these are bad parts that pass.
    folder = folder_of(
        tmp_path,
        NUT=test / "nut",
        washer=test / "washer",
        bolt=test / "nut",
        cracked=test / "nut",
        gear=parts / "new" / "gear",
    )
    if with_daemon:
        box.start()
    done, said = box.json("evaluate", folder), box.classify(folder)
    fields = ("image", "label", "nearest", "score", "verdict")
    assert [[t[f] for f in fields] for t in done["trials"]] == [
        [a[f] for f in fields] for a in said
    ]
    truths = [Path(answer["image"]).parent.name.lower() for answer in said]
    passed = Counter(t for t, a in zip(truths, said, strict=True) if a["verdict"] == "pass")
    right = Counter(t for t, a in zip(truths, said, strict=True) if a["label"] == t)
    nuts = passed["nut"]
    assert nuts >= 4
    assert (done["bad_passed"]["count"], done["bad_passed"]["of"]) == (2 * nuts, 27)
    assert (done["good_rejected"]["count"], done["good_rejected"]["of"]) == (5 - nuts, 5)
    assert (done["untaught_accepted"]["count"], done["untaught_accepted"]["of"]) == (nuts, 17)
    assert done["accuracy"] == pytest.approx(right.total() / 15)
    assert done["nearest_accuracy"] == pytest.approx(2 / 3)
    assert {one["label"]: one["recall"] for one in done["classes"]} == {
        "bolt": 0,
        "cracked": None,
        "gear": None,
        "nut": nuts / 5,
        "washer": right["washer"] / 5,
    }
    assert {"truth": "bolt", "label": "nut", "count": nuts} in done["confusions"]
    assert {one["verdict"] for one in done["errors"][: 2 * nuts]} == {"pass"}
    assert done["checksum"] == box.json("status")["checksum"]
    assert box.json("evaluate")["images"] >= 24


def test_a_flagged_mislabel_can_be_relabelled(box, parts):
    batch = box.json("learn", "--label", "nut", parts / "test" / "bolt" / "100.jpg")["batch"]
    [wrong] = box.json("records", "--batch", batch)["records"]
    [suspect] = box.json("evaluate")["insight"]["mislabels"]
    assert (suspect["id"], suspect["label"], suspect["likely"]) == (wrong["id"], "nut", "bolt")
    assert wrong["id"] in box.run("evaluate").stdout.partition("Likely mislabels")[2]
    box.run("relabel", "bolt", "--id", wrong["id"])
    assert box.json("evaluate")["insight"]["mislabels"] == []


def test_what_would_mislead_is_said(box, parts, tmp_path):
    assert "36 of these images are taught" in box.run("evaluate", parts / "train").stderr
    only_good = box.run("evaluate", folder_of(tmp_path, nut=parts / "test" / "nut"))
    assert "No bad part was tried" in only_good.stderr
    assert "not in the folder: bolt, washer" in only_good.stderr
    box.run("class", "nut", "--verdict", "none")
    nothing_passes = box.run("evaluate")
    assert "No taught class is set to pass" in nothing_passes.stderr
    assert "Bad parts passed" not in nothing_passes.stdout


def test_the_sweep_foretells_a_recipes_strictness_and_a_pin_holds(box, parts):
    with Sensor(config=box.settings) as sensor:
        before = sensor.evaluate(parts / "test", sweep=True)
    assert [one.strictness for one in before.sweep] == [0, 25, 50, 75, 100]
    assert before.sweep[-1].unknown.count > before.sweep[0].unknown.count
    box.run("recipe", "set", 1, "--strictness", 100)
    box.run("checkpoint", "save", "strict")
    box.run("checkpoint", "pin", "strict")
    box.run("undo", "--label", "nut", "--yes")
    with Sensor(config=box.settings) as sensor:
        after = sensor.evaluate(parts / "test")
    assert (after.strictness, after.unknown) == (100, before.sweep[-1].unknown)
    assert "pinned" in after.warnings[-1]


def test_bad_input_is_named(box, parts, tmp_path):
    folder = folder_of(tmp_path, nut=parts / "test" / "nut")
    (folder / "nut" / "empty.png").touch()
    shutil.copy(folder / "nut" / "100.jpg", folder / "stray.jpg")
    done = box.json("evaluate", folder, expect=1)
    assert done["images"] == 5
    assert {Path(one["image"]).name for one in done["failures"]} == {"empty.png", "stray.jpg"}
    (tmp_path / "hollow" / "nut").mkdir(parents=True)
    for arguments, status, cause in [
        ([tmp_path / "absent"], 2, "does not exist"),
        ([folder / "nut"], 2, "has no class folders"),
        ([tmp_path / "hollow"], 1, "no readable images"),
        (["--product", "other"], 1, "nothing is taught"),
        (["--report", tmp_path / "absent" / "a.html"], 2, "there is no folder"),
    ]:
        assert cause in box.run("evaluate", *arguments, expect=status).stderr


def test_a_report_of_one_example_has_no_figures_to_invent(make_box, parts, tmp_path):
    box = make_box()
    box.run("learn", "--label", "nut", parts / "test" / "nut" / "100.jpg")
    done = box.json("evaluate", "--report", tmp_path / "report.html")
    assert (done["images"], done["accuracy"], done["bad_passed"]["share"]) == (0, None, None)
    assert "could not be tried: nut" in (tmp_path / "report.html").read_text()


def test_the_report_stands_alone_and_labels_stay_text(box, parts, tmp_path):
    from playwright.sync_api import sync_playwright

    chromium, report = program("chromium"), tmp_path / "report.html"
    folder = folder_of(tmp_path, **{HOSTILE: parts / "test" / "nut", "nut": parts / "test" / "nut"})
    done = box.json("evaluate", folder, "--report", report)
    passed = done["bad_passed"]["count"]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        events = []
        page.on("request", lambda request: events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.goto(report.as_uri())
        assert [event for event in events if not event.startswith("data:")] == [report.as_uri()]
        assert f"{passed} of 5" in page.locator(".alarm").inner_text()
        assert page.locator(".matrix tbody th").all_inner_texts() == [HOSTILE, "nut"]
        widths = page.evaluate("[...document.images].map((image) => image.naturalWidth)")
        assert page.locator("svg.plot polyline").count() == 3
    assert len(widths) == len(done["errors"]) and min(widths) > 0


def test_a_memory_is_fetched_whole_in_pages(tmp_path, monkeypatch):
    monkeypatch.setattr(snapshots, "_PAGE", 5)
    with stations.opened(tmp_path) as station:
        for label, count in {"b": 12, "Z": 5, "a": 1, "é": 4}.items():
            stations.teach(station, label, count)
        whole = {label: list(adds) for label, adds in station.snapshots.live(1).classes[""].items()}
        assert snapshots.fetch(station.snapshots, 1).classes == {"": whole}


@pytest.mark.parametrize(
    ("count", "of", "bound"),
    [(0, 300, 1 - 0.05 ** (1 / 300)), (9, 10, 0.95**0.1), (1, 10, 0.39416), (7, 7, 1)],
)
def test_the_upper_bound_is_the_exact_one(count, of, bound):
    assert upper_bound(count, of) == pytest.approx(bound, abs=1e-5)


def test_rounding_hides_no_error():
    shown = [percent(share) for share in (0, 0.0002, 0.5, 0.9998, 1)]
    assert shown == ["0.0%", "<0.1%", "50.0%", ">99.9%", "100.0%"]


def test_the_papers_experiments_run_on_plain_class_folders_with_an_own_model(parts, tmp_path):
    from tests.vision.test_own_model import mean_colour

    command = [sys.executable, "-m", "tools.experiments.paper", parts / "train", "--out", tmp_path]
    options = ["--runs", "2", "--grid-steps", "2", "--model", "default"]
    own = ["--model", mean_colour(tmp_path)]
    subprocess.run([*command, *options, *own], check=True, cwd=Path(__file__).parents[2])
    results = json.loads((tmp_path / "experiments-train.json").read_text())
    default, mine = (results["images"][name]["discriminant"] for name in ("default", "mine"))
    assert list(default) == ["1", "2", "5", "8"]
    assert min(default["8"]) > 90 > max(mine["1"])
    steps = results["steps"]["dicla"]["8"]
    assert list(steps["3"]) == ["1", "2", "3"]
    assert steps["3"]["3"] == steps["1"]["3"]
    assert list(results["grid"]["0.5"]) == ["0.0", "0.5", "1.0"]
    assert (tmp_path / "experiments-train.png").read_bytes().startswith(b"\x89PNG")

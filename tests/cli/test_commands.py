"""Each test runs twice: on the data folder itself, and through a running daemon."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from edge_runtime.cli.main import edge_runtime
from tests.boxes import COMMAND
from tests.needs import real_images


@pytest.fixture(params=["alone", "daemon"])
def box(request, make_box):
    return make_box().start() if request.param == "daemon" else make_box()


def test_learn_classify_class_and_undo(box, parts):
    learned = box.json("learn", parts / "train")
    assert (learned["learned"], learned["skipped"], learned["failed"]) == (36, 0, 0)
    assert box.json("learn", parts / "train")["skipped"] == 36
    box.run("class", "NUT", "--id", 5, "--verdict", "pass")
    answers = box.classify(parts / "test")
    assert [a["nearest"] for a in answers] == [Path(a["image"]).parent.name for a in answers]
    assert {a["nearest"] for a in answers if a["verdict"] == "pass"} == {"nut"}
    assert {(a["label"], a["verdict"]) for a in box.classify(parts / "new")} == {(None, "unknown")}

    before = box.json("status")
    assert before["classes"] == {"bolt": 12, "nut": 12, "washer": 12}
    batch = box.json("learn", "--label", "gear", parts / "new")["batch"]
    assert "--yes" in box.run("undo", "--batch", batch, expect=2).stderr
    box.run("undo", "--batch", batch, stdin="n\n", expect=1)
    assert box.json("status")["representations"] == 48
    box.run("undo", "--batch", batch, stdin="y\n")
    assert box.json("status")["digest"] == before["digest"]


def test_bad_files_are_named_and_the_rest_go_on(box, parts, tmp_path):
    nuts, folder = sorted((parts / "train" / "nut").iterdir()), tmp_path / "pièces à voir"
    for name in ("Größe 1", "other"):
        (folder / name).mkdir(parents=True)
    shutil.copy(nuts[0], folder / "Größe 1" / "a b.JPG")
    shutil.copy(nuts[0], folder / "other" / "twin.jpg")
    shutil.copy(nuts[1], folder / "stray.jpg")
    for name, content in {
        "half.jpg": nuts[2].read_bytes()[:4000],
        "empty.png": b"",
        "Thumbs.db": b"x",
    }.items():
        (folder / "other" / name).write_bytes(content)
    done = box.run("learn", folder, expect=1)
    named = {Path(line.split(": ")[0]).name for line in done.stderr.splitlines()}
    assert named == {"twin.jpg", "stray.jpg", "half.jpg", "empty.png"}
    assert box.json("status")["classes"] == {"Größe 1": 1}
    assert len(box.classify(folder, tmp_path / "absent.jpg", expect=1)) == 3


def test_a_recipe_crops_alike_for_teaching_and_classifying(box, parts, tmp_path):
    import cv2
    import numpy as np

    nut, bolt, gear = (
        cv2.imread(str(parts / name / "000.jpg"))
        for name in ("train/nut", "train/bolt", "new/gear")
    )
    for name, halves in {"taught": (nut, bolt), "same": (nut, gear), "other": (gear, bolt)}.items():
        cv2.imwrite(str(tmp_path / f"{name}.png"), np.hstack(halves))
    box.run("recipe", "set", 2, "--product", "left", "--region", "0,0,0.5,1")
    box.run("learn", "--recipe", 2, "--label", "nut", tmp_path / "taught.png")
    answers = box.classify("--product", "left", tmp_path / "same.png", tmp_path / "other.png")
    assert [answer["label"] for answer in answers] == ["nut", None]
    assert "1 example," in box.run("recipe", "set", 2, "--region", "full", expect=2).stderr
    assert "no recipe 3" in box.run("status", "--recipe", 3, expect=2).stderr


def test_checkpoints_and_records(box, parts):
    box.run("learn", parts / "train")
    saved = box.json("checkpoint", "save", "first", "--validation", parts / "test")
    assert saved["score"] > 0.6
    box.run("checkpoint", "pin", "first")
    assert "line is unchanged" in box.run("learn", parts / "new").stderr
    box.run("checkpoint", "unpin")
    box.run("relabel", "cog", "--label", "gear")
    assert box.json("records", "--label", "cog")["total"] == 12
    assert "would lose" in box.run("checkpoint", "rollback", "first", "--yes").stderr
    box.run("consolidate", "--keep", 4, "--yes")
    assert box.json("status")["classes"] == {"bolt": 4, "nut": 4, "washer": 4}
    assert "pinned checkpoint" in box.run("history").stdout


def test_a_second_daemon_is_refused_and_sigterm_stops_the_first(make_box):
    box = make_box().start()
    assert "a daemon is running" in box.run("run", expect=1).stderr
    assert box.stop() == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can leave root-owned files")
def test_root_leaves_no_file_of_its_own_in_the_services_folder(make_box, parts):
    box = make_box()
    box.data.mkdir()
    os.chown(box.data, 4321, 4321)
    box.run("learn", parts / "train")
    box.run("consolidate", "--keep", 4, "--yes")
    assert {path.lstat().st_uid for path in box.data.rglob("*")} == {4321}


def test_every_command_has_help():
    listing = subprocess.run([*COMMAND, "--help"], capture_output=True, text=True, check=True)
    names = [line.split()[0] for line in listing.stdout.split("Commands:")[1].strip().splitlines()]
    assert {"demo", "run", "learn", "doctor"} <= set(names)
    for name in names:
        assert CliRunner().invoke(edge_runtime, [name, "--help"]).exit_code == 0, name


def test_steel_is_named_at_least_98_percent(make_box):
    steel, box = real_images("steel"), make_box()
    box.run("learn", steel / "train")
    answers = box.classify(steel / "test")
    assert len(answers) == 300
    assert sum(a["nearest"] == Path(a["image"]).parent.name for a in answers) >= 294

"""What each release wrote must open, whole, in every later one. Never write a fixture again.

Format 1 was taught the drawn bolts, nuts and washers of seeds 0 to 3, and two gears that were
undone. `nut.jpg` is one of them. `worn` is another box, with made-up embeddings: a pinned recipe
with a region, a peer's changes under review, and two examples lost to damage.

Format 2 has a pinned recipe that locates a drawn bracket, with a round, masked place, six examples
with detail and a renamed class. Another recipe runs the fast model. `bracket.jpg` was taught.
"""

import shutil
from pathlib import Path

import pytest

from edge_runtime.inspection.results import Verdict
from edge_runtime.store.backup.saving import save
from edge_runtime.store.backup.series import the_backup_in
from edge_runtime.store.backup.target import Folder
from edge_runtime.store.disk import Disk
from edge_runtime.store.reading import read_store
from tests.stations import SPACE, decide, opened, records_of, teach
from tests.store.power_loss import cut_power
from tests.store.samples import files_in
from tests.store.test_backup import restore

FIXTURE = Path(__file__).parents[1] / "fixtures" / "format-1"
DIGEST = "8d77dd7b9c86f61564610dfbf9780d9823803ed1076aab9745ef1e69c39fdf17"
FORMAT_2 = FIXTURE.with_name("format-2")
WORN_DIGEST = "51673e45887e2a04dbb047a2895ad4d2b112e7e151c288c8a2a414c60452d9cd"
FORMAT_2_DIGEST = "47c076cbcdd1422928db2d588ae2822aeefa9855e571d652b4c0e38fd1b73bdf"
REGION = (0.1, 0.2, 0.5, 0.5)


@pytest.mark.parametrize("kept_as", ["store", "backup"])
def test_format_1_opens_whole(make_box, parts, monkeypatch, kept_as):
    box = make_box()
    if kept_as == "store":
        shutil.copytree(FIXTURE / "store", box.data / "store")
    else:
        monkeypatch.setenv("EDGE_RUNTIME_PASSPHRASE", "format one")
        box.run("restore", FIXTURE / "backup")
        assert (box.data / "keys/example.txt").read_text() == "not a real key\n"

    assert box.json("verify")["records"] == 15
    status = box.json("status")
    assert (status["digest"], status["pinned"]) == (DIGEST, 7)
    assert status["model"] == "mobilenet-v2-224:e39f798d08856ad0"
    assert status["classes"] == {"bolt": 4, "nut": 4, "washer": 4}
    assert status["problems"] == []
    assert box.json("user", "list") == [{"name": "kim", "role": "operator"}]
    assert "Größe 2" in box.run("recipe", "list").stdout
    [answer] = box.classify(FIXTURE / "nut.jpg")
    assert (answer["label"], answer["verdict"]) == ("nut", "fail")
    again = [box.json("learn", "--label", "nut", FIXTURE / "nut.jpg")["learned"] for _ in range(2)]
    assert again == [1, 0]  # It is the same example, and gains its detail.
    assert box.json("status")["classes"] == status["classes"]
    assert box.json("learn", parts / "new")["learned"] == 12


def check_worn(station):
    status = station.health.status(recipe=2)
    assert (status.digest, status.classes) == (WORN_DIGEST, {"crack": 3, "good": 9})
    assert (status.pinned, status.strictness) == (8, 70)
    assert (status.waiting_for_review, status.store.lost) == (2, 2)
    assert {add.space for add in records_of(station)} == {SPACE}
    recipe = station.recipes.choose(number=2)
    assert (recipe.name, recipe.region, recipe.strictness) == ("Kappen", REGION, 40)
    assert station.checkpoints.find("approved").id == 8
    assert station.users.by_password("kim", "long enough", "test").role.word == "engineer"
    assert station.users.by_token("2haVBZYK155MiX-PgAUuVQkk-9dH1u24AdLgN4hvzrs").name == "kim"
    assert decide(station, "crack", 2, REGION).verdict is Verdict.FAIL


@pytest.mark.parametrize("kept_as", ["store", "backup"])
def test_a_worn_box_of_format_1_stays_whole_through_commits_and_compaction(tmp_path, kept_as):
    data = tmp_path / "line-3"
    if kept_as == "store":
        shutil.copytree(FIXTURE / "worn/store", data / "store")
    else:
        restore(Folder(FIXTURE / "worn/backup"), data)
    with opened(data) as station:
        assert [mark.id for mark in station.checkpoints.every()] == [3, 4, 5, 6, 7, 8, 11, 12]
        assert len(station.recipes.history()) == 7
        check_worn(station)
        station.recipes.change(3, "kim", product="lids")
    with opened(data) as station:
        check_worn(station)
        station.database.compact()
    with opened(data) as station:
        check_worn(station)
        assert station.peers.accept("kim") == 2
        station.checkpoints.rollback("approved", "caps", "kim")
        assert station.recipes.choose(number=2).strictness == 70


def test_a_backup_of_format_1_is_continued_and_loses_its_password_hashes(tmp_path):
    shutil.copytree(FIXTURE / "worn/store", tmp_path / "line-3/store")
    usb = Folder(shutil.copytree(FIXTURE / "worn/backup", tmp_path / "usb"))
    with opened(tmp_path / "line-3") as station:
        hashed = station.database.notes.by_key["user/kim"].value["password"]
        assert hashed in b"".join(files_in(usb.root).values())
        teach(station, "lid", 1, product="lids")
        save(usb, station.settings, station.backups.state, "correct horse", thorough=True)
        records = records_of(station)
    assert hashed not in b"".join(files_in(usb.root).values())
    series, manifest = the_backup_in(usb)
    assert (manifest.format, len(series.numbers), len(usb.sizes())) == (2, 2, 1)
    restore(usb, tmp_path / "spare", "correct horse")
    with opened(tmp_path / "spare") as spare:
        assert records_of(spare) == records
        assert spare.users.by_password("kim", "long enough", "test")


def test_format_1_outlives_power_loss_at_any_point_of_its_migration():
    folder = FIXTURE / "worn/store"
    deleted = dict.fromkeys(read_store(Disk(folder)).damage.set_aside, b"")
    cuts, _ = cut_power(2000, files=files_in(folder) | deleted)
    assert min(cuts[doing] for doing in ("teaching", "compaction", "recovery")) > 100


@pytest.mark.parametrize("kept_as", ["store", "backup"])
def test_format_2_opens_whole(tmp_path, kept_as):
    data = tmp_path / "line-3"
    if kept_as == "store":
        shutil.copytree(FORMAT_2 / "store", data / "store")
    else:
        assert restore(Folder(FORMAT_2 / "backup"), data, "format two").problems == []
    with opened(data) as station:
        status = station.health.status(recipe=2)
        assert (status.digest, status.pinned) == (FORMAT_2_DIGEST, 7)
        [problem] = status.problems
        assert "its detail is from another version" in problem
        assert (len(records_of(station)), status.classes) == (10, {"good": 6})
        assert {model.name: model.examples for model in status.models} == {"default": 6, "fast": 1}
        assert [(one.name, one.model, one.defects) for one in station.recipes.every()[1:]] == [
            ("Größe 2", None, True),
            ("", "fast", False),
        ]
        [hole] = station.recipes.choose(number=2, in_effect=True).places
        assert (hole.name, hole.round, hole.strictness, len(hole.masks)) == ("hole", True, 40, 1)
        assert station.users.by_password("kim", "long enough", "test").role.word == "operator"

        answer = station.inspect((FORMAT_2 / "bracket.jpg").read_bytes(), 2).inspection
        assert answer.nearest == "good"
        assert answer.pose == pytest.approx((0.517, 0.499, 21), rel=0.03)
        assert answer.reason.word == "too_few"

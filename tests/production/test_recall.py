"""Each part has a number, and every test names exactly those that passed under the examples."""

import csv
import shutil

import pytest

from edge_runtime.station.production.search import MARKS, Filter
from edge_runtime.station.production.trace import every
from edge_runtime.station.teaching.selection import Selection
from tests.production.lines import DENT, line_in
from tests.stations import opened, records_of, teach


def recalled(station):
    """For each recall, oldest first, its parts."""
    return [
        [
            entry.result.part_id
            for entry in every(station.trace, Filter(recall=one.id, include=MARKS))
        ]
        for one in reversed(station.trace.recalls())
    ]


@pytest.fixture
def line(tmp_path):
    """Part 1 passed before the batch `line.wrong` was taught, and part 2 after it."""
    with line_in(tmp_path / "box") as line:
        teach(line.station, "good")
        line.station.checkpoints.save("ada", "before")
        line.run(part_id=1)
        line.wrong = Selection(batch=teach(line.station, "good", look="dent").batch)
        line.run(part_id=2)
        line.run(part_id=90, **DENT), line.run(part_id=91, product="other")
        line.run(part_id=92, cause="capture")
        yield line


@pytest.mark.parametrize(
    ("change", "parts"),
    [
        (lambda s, wrong: s.undoing.undo(wrong, "ada"), [2]),
        (lambda s, wrong: s.teaching.relabel(wrong, "dent", "ada"), [2]),
        (lambda s, _: teach(s, "dent"), [2]),
        (lambda s, _: s.checkpoints.rollback("before", "default", "ada"), [2]),
        (lambda s, _: s.checkpoints.pin("before", "ada"), [2]),
        (lambda s, _: s.classes.delete("default", "good", "ada"), [1, 2]),
    ],
)
def test_whatever_stops_examples_counting_begins_a_recall(line, change, parts):
    change(line.station, line.wrong)
    line.run(part_id=3)
    assert recalled(line.station) == [parts]
    found = line.trace.recall(line.trace.recalls()[0].id)
    assert (found.parts, found.known_since, found.gaps) == (len(parts), None, [])


def test_a_rename_and_more_teaching_recall_nothing_and_hide_nothing(line):
    line.station.classes.rename("default", "good", "OK", "ada")
    teach(line.station, "OK", start=50)
    line.run(part_id=3)
    assert recalled(line.station) == []
    undone = line.station.undoing.undo(line.wrong, "ada")
    assert ([result.part_id for result in undone.passed], undone.recall.parts) == ([3, 2], 2)


def test_a_pinned_line_adds_to_the_recall_until_it_is_unpinned(line):
    line.station.checkpoints.pin(None, "ada")
    line.station.undoing.undo(line.wrong, "ada")
    line.run(part_id=3)
    line.station.checkpoints.unpin("ada")
    line.run(part_id=4)
    assert recalled(line.station) == [[2, 3], [2, 3]]


@pytest.mark.parametrize(
    "change",
    [
        lambda s, wrong: s.undoing.undo(wrong, "ada"),
        lambda s, wrong: s.teaching.relabel(wrong, "dent", "ada"),
    ],
)
def test_an_unpin_recalls_no_part_that_passed_without_the_examples(line, change):
    line.station.checkpoints.save("ada", "with them")
    change(line.station, line.wrong)
    line.run(part_id=3)
    line.station.checkpoints.pin("with them", "ada")
    line.run(part_id=4)
    line.station.checkpoints.unpin("ada")
    line.run(part_id=5)
    assert recalled(line.station)[-1] == [2, 4]


@pytest.mark.parametrize("hold", [False, True])
def test_a_peers_undo(line, tmp_path, hold):
    with opened(tmp_path / "peer") as peer:
        peer.peers.receive(records_of(line.station), "box", hold=False)
        peer.undoing.undo(line.wrong, "bo")
        line.station.peers.receive(records_of(peer), "peer", hold=hold)
    line.run(part_id=3)
    if hold:
        assert recalled(line.station) == []
        line.station.peers.accept("ada", line.station.peers.held())
    assert recalled(line.station) == [[2, 3] if hold else [2]]


def test_a_restore_that_repeats_commits_hides_no_part(tmp_path):
    with line_in(tmp_path / "box") as line:
        wrong = Selection(batch=teach(line.station, "good").batch)
    shutil.copytree(tmp_path / "box", tmp_path / "restored", ignore=lambda *_: ["trace"])
    with line_in(tmp_path / "box") as line:
        for number in range(5):
            teach(line.station, f"class {number}")
        line.run(part_id=1)
    shutil.copytree(tmp_path / "box" / "trace", tmp_path / "restored" / "trace")
    with opened(tmp_path / "restored") as station:
        station.undoing.undo(wrong, "ada")
        assert recalled(station) == [[1]]


def test_a_long_recall_is_whole_after_a_restart_and_a_short_log_says_so(make_box, tmp_path):
    box = make_box()
    with line_in(box.data) as line:
        batch = teach(line.station, "good").batch
        line.run(12_000)
    shown = box.run("undo", "--batch", batch, "--yes").stdout
    assert "12000 logged parts passed" in shown and "known from" not in shown
    [recall] = box.json("recall")
    whole = box.json("recall", recall["id"], "--csv", tmp_path / "parts.csv")
    with (tmp_path / "parts.csv").open(encoding="utf-8-sig") as rows:
        assert len(list(csv.DictReader(rows))) == len(whole["passed"]) == whole["parts"] == 12_000
    with line_in(box.data, log_mb=1) as line:
        pass
    assert "Results are known from 2" in box.run("recall", recall["id"]).stdout
    assert "no recall 999" in box.run("recall", 999, expect=2).stderr

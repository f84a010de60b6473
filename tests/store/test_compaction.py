"""A running box compacts undone examples away by itself, unless a checkpoint needs them."""

import random

from msgspec.structs import replace

from edge_runtime.memory.records import Add, Revoke
from edge_runtime.station.teaching.selection import Selection
from tests.stations import examples, opened, records_of, sample

DETAIL_BYTES = 35_000


def teach_detailed(station, numbers):
    details = {n: random.Random(n).randbytes(DETAIL_BYTES) for n in numbers}
    taught = [("good", replace(sample("good", n), detail=one)) for n, one in details.items()]
    return station.teaching.teach("default", taught, "tester").batch


def undo(station, batch):
    station.undoing.undo(Selection(batch=batch), "tester", confirmed=True)


def test_teaching_and_undoing_fills_neither_memory_nor_the_disk(tmp_path):
    with opened(tmp_path) as station:
        for number in range(200):
            undo(station, teach_detailed(station, [number]))
        station.database.finish_chores()
        kinds = [type(record) for record in records_of(station)]
        assert kinds.count(Revoke) == 200 and kinds.count(Add) < 60
        assert station.database.store.size < 3_000_000


def test_what_a_checkpoint_needs_is_no_reason_to_compact(tmp_path):
    journal = tmp_path / "store/journal"
    with opened(tmp_path) as station:
        batch = teach_detailed(station, range(150))
        station.checkpoints.save("tester", "whole")
        undo(station, batch)
        with journal.open("rb") as before:
            for number in range(1000, 1030):
                undo(station, teach_detailed(station, [number]))
            station.database.finish_chores()
            assert before.read() == journal.read_bytes()
        station.database.compact()
        station.checkpoints.rollback("whole", "default", "tester")
        assert len(examples(station, "good")) == 150

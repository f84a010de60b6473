import errno
import os
import random
import threading

import pytest

from edge_runtime.errors import StoreError
from edge_runtime.memory.blob import Blob
from edge_runtime.store import codec, replay
from edge_runtime.store.damage import Damage
from edge_runtime.store.entries import Stored
from edge_runtime.store.replay import Contents
from edge_runtime.store.store import open_on, open_store
from tests.store.samples import add, files_in, later, note, revoke
from tests.store.simulated_disk import SimulatedDisk


@pytest.fixture
def rng():
    return random.Random(0)


def test_records_and_notes_come_back(tmp_path, rng):
    first = add(rng, crop=(0.1, 0.2, 0.5, 0.5), label="Größe")
    undo, peer = revoke(rng, first), later(add(rng), lens={1: [b"x"]})
    store, _ = open_store(tmp_path)
    assert store.commit([first], [note("a", 1), note("b", 1)]) == 1
    assert store.commit([undo, first], [note("a", {"x": b"2"}), note("b", None)]) == 2
    assert store.commit([peer], held=True) == 3

    store, contents = open_store(tmp_path)
    assert contents.records == [Stored(first, 1), Stored(undo, 2), Stored(peer, 3, held=True)]
    assert contents.notes == {"a": note("a", {"x": b"2"})}
    assert (store.last_commit, store.damage) == (3, Damage())


def test_commit_numbers_go_on_after_compaction_has_dropped_everything(tmp_path, rng):
    store, _ = open_store(tmp_path)
    store.commit([add(rng)])
    store.commit([add(rng)])
    store.compact([], [])
    assert open_store(tmp_path)[0].commit([]) == 3


def test_sizes(tmp_path, rng):
    store, _ = open_store(tmp_path)
    store.commit([add(rng) for _ in range(1500)])
    before = store.size
    store.commit([add(rng)])
    assert store.size - before == 8192
    store.compact(open_store(tmp_path)[1].records, [])
    assert sum(map(len, files_in(tmp_path).values())) == store.size < 2200 * 1501


def test_single_teaches_cost_at_most_16_kib_with_their_share_of_compaction(rng):
    store, _ = open_on(SimulatedDisk())
    records, written, compactions = [], 0, 0
    for _ in range(900):
        before, record = store.size, add(rng)
        records.append(Stored(record, store.commit([record])))
        written += store.size - before
        if store.wants_compaction():
            store.compact(records, [])
            written += store.size
            compactions += 1
            assert not store.wants_compaction()
    assert compactions >= 3
    assert written / len(records) <= 16 * 1024


def test_overwritten_notes_count_as_waste():
    store, _ = open_on(SimulatedDisk())
    for key in "abc":
        store.commit([], [note(key, bytes(300_000))])
    assert not store.wants_compaction()
    for key in "ab":
        store.commit([], [note(key, None)])
    assert store.wants_compaction()


def test_opening_writes_nothing(tmp_path, rng):
    for read_only in (True, False):
        assert open_store(tmp_path / "data", read_only=read_only)[1] == Contents()
    assert not list(tmp_path.iterdir())

    disk, operations = SimulatedDisk(), []
    open_on(disk)[0].commit([add(rng)])
    disk.before_step = operations.append
    reader, _ = open_on(disk, read_only=True)
    with pytest.raises(StoreError, match="not open for writing"):
        reader.commit([add(rng)])
    assert operations == []
    open_on(disk)[0].close()
    assert operations == ["sync"]


def refused(folder, reason):
    before = files_in(folder)
    with pytest.raises(StoreError, match=reason):
        open_store(folder)
    assert files_in(folder) == before


def test_large_records_of_several_spaces_are_written_a_few_at_a_time(rng):
    disk = SimulatedDisk()
    records = [
        add(rng, space=f"model:{n % 3}", detail=Blob(rng.randbytes(100_000))) for n in range(70)
    ]
    operations = []
    disk.before_step = operations.append
    open_on(disk)[0].commit(records)
    assert operations.count("write") == 2 + 2 * 4
    assert open_on(disk)[1].records == [Stored(record, 1) for record in records]


@pytest.mark.parametrize("older_commits", [0, 1])
def test_a_newer_format_is_refused_untouched(tmp_path, rng, monkeypatch, older_commits):
    store, _ = open_store(tmp_path)
    for _ in range(older_commits):
        store.commit([add(rng)])
    with monkeypatch.context() as later_release:
        later_release.setattr(codec, "FORMAT", 3)
        later_release.setattr(replay, "FORMAT", 2 if older_commits else 3)
        store.commit([add(rng)])
    refused(tmp_path, "format 3.*newer edge-runtime")


@pytest.mark.parametrize("content", [None, b"", bytes(20_000), b"not a journal"])
def test_it_never_starts_empty_over_data_it_cannot_read(tmp_path, rng, content):
    open_store(tmp_path)[0].commit([add(rng)])
    journal = tmp_path / "store/journal"
    journal.unlink() if content is None else journal.write_bytes(content)
    refused(tmp_path, "cannot read.*restore")


def test_what_could_not_be_read_back_is_not_written(tmp_path, rng):
    store, _ = open_store(tmp_path)
    for records, notes in [
        ([add(rng), add(rng, label="")], []),
        ([add(rng, who="\udcff")], []),
        ([], [note("a", {(1, 2): 3})]),
        ([], [note("a", 2**70)]),
    ]:
        with pytest.raises(StoreError, match="cannot be stored"):
            store.commit(records, notes)
    assert open_store(tmp_path)[1] == Contents()


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS, errno.EIO])
@pytest.mark.parametrize("operation", range(5))
def test_a_failed_commit_names_the_cause_and_leaves_nothing(rng, code, operation):
    disk = SimulatedDisk()
    store, _ = open_on(disk)
    kept, later = add(rng), add(rng)
    store.commit([kept])
    steps = iter(range(100))

    def failing(kind):
        step = next(steps)
        if step == operation or (step > operation and kind != "rename"):
            raise OSError(code, os.strerror(code))

    disk.before_step = failing
    for _ in range(2):
        with pytest.raises(StoreError, match=os.strerror(code)):
            store.commit([add(rng)], [note("pin", 1)])
    assert open_on(disk)[1] == Contents([Stored(kept, 1)])

    disk.before_step = lambda _: None
    store.commit([later])
    store, contents = open_on(disk.after_power_loss(rng))
    assert (contents, store.damage) == (Contents([Stored(kept, 1), Stored(later, 2)]), Damage())


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
def test_a_rename_that_happened_but_raised_costs_nothing(rng, failure):
    disk = SimulatedDisk()
    store, _ = open_on(disk)
    records = [add(rng), add(rng)]
    kept = [Stored(record, store.commit([record])) for record in records]
    rename = disk.rename

    def interrupted(old, new):
        rename(old, new)
        raise failure

    disk.rename = interrupted
    with pytest.raises((failure, StoreError)):
        store.compact(kept, [])
    disk.rename = rename
    with pytest.raises(StoreError):
        store.commit([add(rng)])
    store, contents = open_on(disk)
    assert (contents.records, store.damage) == (kept, Damage())


def test_a_reader_sees_whole_commits_while_a_writer_appends_and_compacts(tmp_path, rng):
    store, _ = open_store(tmp_path)

    def write():
        records = []
        for number in range(1, 150):
            pair, count = [add(rng, 100), add(rng, 100)], note("count", number)
            store.commit(pair, [count])
            records += [Stored(record, number) for record in pair]
            if number % 3 == 0:
                store.compact(records, [count])

    writer = threading.Thread(target=write)
    writer.start()
    seen = 0
    while seen < 149:
        alive = writer.is_alive()
        reader, contents = open_store(tmp_path, read_only=True)
        assert reader.damage == Damage()
        assert seen <= reader.last_commit == len(contents.records) / 2
        seen = reader.last_commit
        assert not seen or contents.notes["count"].value == seen
        assert alive or seen == 149
    writer.join()

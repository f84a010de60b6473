import errno
import os
import random

import pytest

from edge_runtime.errors import StoreError
from edge_runtime.memory.records import Add
from edge_runtime.store.damage import Damage
from edge_runtime.store.frames import BLOCK
from edge_runtime.store.store import open_on, open_store
from tests.store.samples import SPACE, add, note, revoke, zero_block
from tests.store.simulated_disk import SimulatedDisk

FRAME_AROUND_EMBEDDING = 220


def teach(store, rng):
    adds = [add(rng) for _ in range(9)]
    store.commit(adds[:5], [note("recipe/1", {"good": "pass"})])
    store.commit([revoke(rng, adds[0])], [note("recipe/1", {"good": "pass", "dent": "fail"})])
    store.commit(adds[5:8], held=True)
    store.commit(adds[8:])
    return adds


@pytest.fixture(scope="module", params=["appended", "compacted"])
def files(request):
    disk = SimulatedDisk()
    teach(open_on(disk)[0], random.Random(1))
    if request.param == "compacted":
        store, contents = open_on(disk)
        store.compact(contents.records, contents.notes.values())
    return disk.contents()


def check_cost(files, start, bad):
    """Writes `bad` at `start`. It must be reported, and cost only the adds that it touches."""
    journal, end = files["journal"], start + len(bad)
    _, whole = open_on(SimulatedDisk(files))
    rotten = files | {"journal": journal[:start] + bad + journal[end:]}
    store, contents = open_on(SimulatedDisk(rotten), read_only=True)

    assert (store.damage.places, store.damage.unnamed, store.last_commit) == (1, 0, 4)
    assert contents.notes == whole.notes
    lost = [each for each in whole.records if each.record.id in store.damage.lost]
    assert contents.records == [each for each in whole.records if each not in lost]
    for stored in lost:
        assert isinstance(stored.record, Add)
        at = journal.index(stored.record.embedding)
        assert at - FRAME_AROUND_EMBEDDING < end
        assert start < journal.index(SPACE.encode(), at) + len(SPACE)


def test_a_flipped_bit_anywhere(files):
    journal, rng = files["journal"], random.Random(2)
    frame_heads = [at + i for at in range(len(journal)) if journal[at] == 0xC1 for i in range(12)]
    for at in {*range(0, len(journal), 37), *frame_heads[::2], len(journal) - 1}:
        check_cost(files, at, bytes([journal[at] ^ 1 << rng.randrange(8)]))


@pytest.mark.parametrize("fill", [b"\0", b"\xff", b"."])
def test_a_wiped_block_anywhere(files, fill):
    for at in range(0, len(files["journal"]), BLOCK):
        check_cost(files, at, fill * BLOCK)


def test_a_block_written_to_the_wrong_place(files):
    for at in range(BLOCK, len(files["journal"]), BLOCK):
        check_cost(files, at, files["journal"][at - BLOCK : at])


def test_wide_damage_is_counted_exactly(files):
    _, whole = open_on(SimulatedDisk(files))
    for length in range(1000, len(files["journal"]), 1000):
        cut = files | {"journal": files["journal"][:length]}
        store, contents = open_on(SimulatedDisk(cut))
        assert store.damage.places
        assert store.last_commit == 4
        assert store.damage.losses >= len(whole.records) - len(contents.records)
        assert contents == whole or store.damage.losses


def test_a_missing_or_altered_seal_is_reported_and_costs_nothing(files):
    _, whole = open_on(SimulatedDisk(files))
    (seal,) = files.keys() - {"journal"}
    for seals in ({}, {seal.replace("-4-", "-3-"): b""}):
        store, contents = open_on(SimulatedDisk({"journal": files["journal"]} | seals))
        assert contents == whole
        assert (store.damage.places, store.damage.losses, store.last_commit) == (1, 0, 4)


@pytest.mark.parametrize("tail", [bytes(5000), b"\xc1EDG", random.Random(3).randbytes(9000)])
def test_a_torn_tail_is_dropped_and_is_not_damage(files, tail):
    disk = SimulatedDisk(files | {"journal": files["journal"] + tail})
    store, contents = open_on(disk)
    assert store.damage == Damage()
    assert contents == open_on(SimulatedDisk(files))[1]
    assert disk.contents() == files


@pytest.fixture
def rotten(tmp_path):
    adds = teach(open_store(tmp_path)[0], random.Random(1))
    whole = open_store(tmp_path)[1]
    zero_block(tmp_path, adds[6])
    return whole


def test_the_damaged_file_is_kept_and_the_loss_outlives_restart_and_compaction(tmp_path, rotten):
    damaged = (tmp_path / "store/journal").read_bytes()
    store, contents = open_store(tmp_path)
    damage = store.damage
    assert damage.lost
    assert [(tmp_path / "store" / name).read_bytes() for name in damage.set_aside] == [damaged]
    store.compact(contents.records, contents.notes.values())
    assert open_store(tmp_path)[0].damage == damage

    store.acknowledge_damage()
    reopened, _ = open_store(tmp_path)
    assert store.damage == reopened.damage == Damage()
    assert reopened.last_commit == 4


def test_a_lost_record_heals_under_its_old_commit_and_stays_held(tmp_path, rotten):
    store, _ = open_store(tmp_path)
    store.commit([each.record for each in rotten.records if each.record.id in store.damage.lost])
    reopened, contents = open_store(tmp_path)
    assert store.damage.losses == reopened.damage.losses == 0
    assert set(contents.records) == set(rotten.records)
    assert [each.commit for each in contents.records] == [each.commit for each in rotten.records]


def test_unnamed_losses_remember_their_commit_and_the_notes_written_since(files):
    disk = SimulatedDisk(files | {"journal": files["journal"][:BLOCK]})
    store, _ = open_on(disk)
    store.commit([], [note("pin", 1)])
    damage = open_on(disk)[0].damage
    assert damage == store.damage
    assert (damage.as_of, damage.rewritten) == (4, ("pin",))


def test_rot_on_a_full_disk_gives_what_is_intact_and_is_repaired_later(files):
    def full(operation):
        if operation == "write":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    at = files["journal"].index(add(random.Random(1)).embedding) + 4000
    disk = SimulatedDisk(files)
    disk.files["journal"].cached[at] ^= 1
    disk.before_step = full
    store, contents = open_on(disk)
    assert (len(contents.records), store.damage.losses) == (9, 1)
    with pytest.raises(StoreError, match="No space left"):
        store.commit([], [note("pin", 1)])

    disk.before_step = lambda _: None
    store.commit([], [note("pin", 1)])
    store, later = open_on(disk)
    assert later.records == contents.records
    assert (store.damage.losses, store.damage.places, len(store.damage.set_aside)) == (1, 1, 1)


def test_a_sector_that_cannot_be_read_costs_only_its_records(tmp_path, monkeypatch):
    teach(open_store(tmp_path)[0], random.Random(1))
    pread = os.pread

    def bad_sector(descriptor, size, offset):
        if offset <= 3 * BLOCK + 512 < offset + size:
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        return pread(descriptor, size, offset)

    monkeypatch.setattr(os, "pread", bad_sector)
    store, contents = open_store(tmp_path, read_only=True)
    assert (len(contents.records), len(store.damage.lost), store.damage.unnamed) == (7, 3, 0)

"""Notes each change that stops examples counting, so that their parts can be listed later.

The note is stored in the change's own commit, whoever makes it. It says which memories held the
examples. The list is a search of the log, so it takes in what a pinned line passes afterwards.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from math import inf

from msgspec import Struct

from edge_runtime.errors import StoreError
from edge_runtime.inspection.results import Verdict
from edge_runtime.memory.record_set import RecordSet
from edge_runtime.memory.records import Add, Record, Revoke, fold
from edge_runtime.station.production.log import ResultLog
from edge_runtime.station.production.log_file import Gap
from edge_runtime.station.production.rows import LAP
from edge_runtime.station.production.search import Query, Search, searching
from edge_runtime.station.production.times import EARLIEST
from edge_runtime.station.state import retention
from edge_runtime.station.state.database import Database, Proposal
from edge_runtime.station.state.notes import Notes
from edge_runtime.station.state.timeline import Timeline

KEPT = 1000
_PREFIX = "recall/"
_LABELS_NAMED = 10


class Recall(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: int
    """The commit that made the change."""
    who: str
    when: int
    what: str
    examples: int
    labels: list[str]
    since: dict[str, int]
    """For each folded product, the commit that brought the oldest of the examples."""
    last_result: int
    """The id of the last result before the change. Commits repeat after a restore, so a result up
    to this one can be of a later commit than `id`."""
    until: int | None = None
    """Where only a pinned checkpoint still held the examples: the commit that ended the last."""


class RecallList(Struct, frozen=True):
    recall: Recall
    parts: int
    known_since: float | None
    """Set where the examples were in effect before the log's oldest result."""
    gaps: list[Gap]


def key_of(commit: int) -> str:
    return f"{_PREFIX}{commit:012}"


def recalls(notes: Notes) -> list[Recall]:
    return notes.under(_PREFIX, Recall)[::-1]


def narrowed(search: Search, query: Query, recall: Recall) -> Query:
    held = " OR ".join(["(product = ? AND memory >= ?)"] * len(recall.since))
    return (
        query.within(first=search.first_key_under(min(recall.since.values())))
        .where("verdict = ? AND mark != 'capture'", int(Verdict.PASS))
        .where(held, *(value for pair in recall.since.items() for value in pair))
        .where(
            "memory < ? OR (memory >= ? AND +key <= ?)",
            *(recall.until or recall.id, recall.id, search.key_of(recall.last_result)),
        )
    )


def gaps_of(recall: Recall, gaps: Sequence[Gap]) -> list[Gap]:
    oldest, ended = min(recall.since.values()), recall.when + 1 if recall.when > EARLIEST else inf
    return [gap for gap in gaps if gap.memory >= oldest and gap.since <= ended]


def listed(recall: Recall, parts: int, gaps: Sequence[Gap]) -> RecallList:
    gaps = gaps_of(recall, gaps)
    known_since = next((gap.until for gap in gaps if gap.why == "start"), None)
    return RecallList(recall, parts, known_since, gaps)


def note(database: Database, log: ResultLog, proposal: Proposal) -> Mapping[str, object]:
    """The notes to store with a commit."""
    lost = {add.id: (add, since) for add, since in _lost(database, proposal)}.values()
    if not lost:
        return {}
    since: dict[str, int] = {}
    for add, commit in lost:
        since[fold(add.product)] = min(commit, since.get(fold(add.product), commit))
    labels = Counter(add.label for add, _ in lost).most_common(_LABELS_NAMED)
    made = Recall(
        id=proposal.revision.commit,
        who=proposal.who,
        when=int(database.clock.wall()),
        what=proposal.what,
        examples=len(lost),
        labels=[label for label, _ in labels],
        since=since,
        last_result=_last_result(log),
        until=_ended_at(database.timeline, [add for add, _ in lost]),
    )
    return dict.fromkeys(database.notes.keys(_PREFIX)[: 1 - KEPT]) | {key_of(made.id): made}


def _lost(database: Database, proposal: Proposal) -> Iterator[tuple[Add, int]]:
    """The examples that the live memory or the line loses, each with its first commit."""
    timeline, live = database.timeline, database.timeline.live

    def with_start(memory: RecordSet, add: Add) -> tuple[Add, int]:
        alike = (
            a for a in memory.rivals(add.scope, add.source) if fold(a.label) == fold(add.label)
        )
        return add, min(timeline.stored[one.id].commit for one in (add, *alike))

    accepted = proposal.revision.accepted
    records: list[Record] = [one.record for one in timeline.waiting if one.commit <= accepted]
    records += () if proposal.held else proposal.records
    # Only a second add of an image can displace one, so plain teaching costs nothing here.
    if any(not isinstance(r, Add) or live.rivals(r.scope, r.source) for r in records):
        yield from (with_start(live, a) for a, b in live.changes(records) if a and _ends(a, b))
    pins = retention.pinned(database.notes), retention.pinned(proposal.notes)
    if pins[0] != pins[1]:
        before, after = (timeline.at(pin.revision) if pin else live for pin in pins)
        for add in (add for product in before.products() for add in before.examples(product)):
            if _ends(add, _latest(after, add)):
                yield with_start(before, add)


def _ended_at(timeline: Timeline, examples: Sequence[Add]) -> int | None:
    """The commit at which the live memory lost the last of them. None if it still has one, or
    lost one to a held change, since the commit that accepted that is not kept."""
    pairs = [(add, _latest(timeline.live, add)) for add in examples]
    if not all(_ends(add, latest) for add, latest in pairs):
        return None
    stored = timeline.stored
    revokes = {
        id_: one
        for one in stored.values()
        if isinstance(one.record, Revoke)
        for id_ in one.record.targets
    }
    until = 0
    for add, latest in pairs:
        end = revokes.get(add.id) or (stored[latest.id] if latest else None)
        if end is None or end.held:
            return None
        until = max(until, end.commit)
    return until


def _latest(memory: RecordSet, example: Add) -> Add | None:
    """The add that counts for the example's image."""
    return next(reversed(memory.rivals(example.scope, example.source)), None)


def _ends(example: Add, successor: Add | None) -> bool:
    """An example lives on under a new name of its class, and when it is taught again as it was."""
    if successor is None:
        return True
    is_repeated = successor.order > example.order and fold(successor.label) == fold(example.label)
    return successor.id != example.id and not is_repeated


def _last_result(log: ResultLog) -> int:
    if log.state.is_open:
        return log.state.last_key % LAP
    try:
        with searching(log) as search:
            return int(search.end("max", "key", Query()) or 0) % LAP
    except StoreError:  # A log that cannot be read must not stop an undo.
        return 0

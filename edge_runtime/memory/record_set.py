"""Which adds count. The answer depends on the set of records alone, never on their order.

An add is gone once any revoke names it, even a revoke that came first. Of the remaining adds
with one scope and source, called rivals, only the latest counts. Adds come out with the labels
that later renames gave them.
"""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence, Set
from itertools import chain
from operator import attrgetter

from msgspec.structs import replace

from edge_runtime.memory.classifier import Classes
from edge_runtime.memory.records import Add, LaterRecord, Record, Rename, Revoke, Scope, View, fold

ClassKey = tuple[Scope, str]
"""A scope and a folded label."""
Changes = list[tuple[Add | None, Add | None]]
"""For each image affected: the add that counts now, and the one that would."""


def _fingerprint(add: Add) -> int:
    names = (fold(add.product), fold(add.label), "")
    digest = hashlib.sha256("\0".join(names).encode() + add.source + add.embedding)
    if add.place or add.outline or add.detail:
        digest.update(f"\0{fold(add.place)}\0{add.outline}\0".encode())
        digest.update(add.detail.digest if add.detail else b"")
    return int.from_bytes(digest.digest())


class _Class:
    """The adds that count for one label in one scope."""

    def __init__(self) -> None:
        self.by_source: dict[bytes, Add] = {}
        self.spellings: Counter[str] = Counter()
        self.views: Counter[View] = Counter()
        self.fingerprints = 0  # A sum, so that it is order-free and a removal is exact.
        self._sorted: dict[frozenset[View], tuple[Add, ...]] = {}

    def put(self, add: Add) -> None:
        self.by_source[add.source] = add
        self.spellings[add.label] += 1
        self.views[add.view] += 1
        self.fingerprints += _fingerprint(add)
        self._sorted.clear()

    def remove(self, add: Add) -> None:
        del self.by_source[add.source]
        self.spellings -= Counter([add.label])
        self.views -= Counter([add.view])
        self.fingerprints -= _fingerprint(add)
        self._sorted.clear()

    @property
    def label(self) -> str:
        return min(self.spellings)

    def adds(self, views: Set[View] | None) -> tuple[Add, ...]:
        wanted = frozenset(self.views if views is None else self.views.keys() & views)
        if wanted not in self._sorted:
            adds = (self.by_source[source] for source in sorted(self.by_source))
            is_all = len(wanted) == len(self.views)
            self._sorted[wanted] = tuple(add for add in adds if is_all or add.view in wanted)
        return self._sorted[wanted]


class RecordSet:
    def __init__(self, records: Iterable[Record] = ()) -> None:
        self._revoked: set[bytes] = set()
        self._unrevoked: dict[bytes, Add] = {}
        self._rivals: dict[Scope, dict[bytes, tuple[Add, ...]]] = {}
        self._classes: dict[Scope, dict[str, _Class]] = {}
        self._renames: list[Rename] = []
        """Oldest first."""
        self._as_taught: dict[bytes, Add] = {}
        """The adds that a rename changed, as they were stored."""
        self._later: dict[bytes, LaterRecord] = {}
        for record in records:
            self.insert(record)

    def insert(self, record: Record) -> None:
        if isinstance(record, Add):
            if record.id not in self._revoked and record.id not in self._unrevoked:
                self._put(record)
            return
        if isinstance(record, LaterRecord):
            if record.id not in self._revoked:
                self._later[record.id] = record
            return
        self._revoked.update(record.targets)
        for target in record.targets:
            self._remove(target)
        known = {rename.id: rename for rename in self._renames}
        if isinstance(record, Rename):
            known[record.id] = record
        unrevoked = (rename for rename in known.values() if rename.id not in self._revoked)
        if (renames := sorted(unrevoked, key=attrgetter("order"))) != self._renames:
            self._renames = renames
            self._apply_renames()

    def _apply_renames(self) -> None:
        for add in list(self._unrevoked.values()):
            taught = self._as_taught.get(add.id, add)
            if self._label_of(taught) != add.label:
                self._put(taught)

    def _label_of(self, taught: Add) -> str:
        label = taught.label
        for rename in self._renames:
            is_its_product = fold(rename.product) == taught.scope.product
            if is_its_product and fold(rename.old) == fold(label) and taught.order < rename.order:
                label = rename.new
        return label

    def _put(self, taught: Add) -> None:
        add = taught
        if (label := self._label_of(taught)) != taught.label:
            add, self._as_taught[taught.id] = replace(taught, label=label), taught
        self._unrevoked[add.id] = add
        others = (rival for rival in self.rivals(add.scope, add.source) if rival.id != add.id)
        self._replace_rivals(add, [*others, add])

    def _remove(self, record_id: bytes) -> None:
        self._as_taught.pop(record_id, None)
        self._later.pop(record_id, None)
        if gone := self._unrevoked.pop(record_id, None):
            rivals = self.rivals(gone.scope, gone.source)
            self._replace_rivals(gone, [add for add in rivals if add is not gone])

    def _replace_rivals(self, changed: Add, rivals: list[Add]) -> None:
        by_source = self._rivals.setdefault(changed.scope, {})
        classes = self._classes.setdefault(changed.scope, {})
        if before := by_source.pop(changed.source, None):
            label = fold(before[-1].label)
            classes[label].remove(before[-1])
            if not classes[label].by_source:
                del classes[label]
        if rivals:
            rivals.sort(key=attrgetter("order"))
            by_source[changed.source] = tuple(rivals)
            label = fold(rivals[-1].label)
            if label not in classes:
                classes[label] = _Class()
            classes[label].put(rivals[-1])

    def __len__(self) -> int:
        """The number of adds that count."""
        return sum(map(len, self._rivals.values()))

    def get(self, record_id: bytes) -> Add | None:
        return self._unrevoked.get(record_id)

    def unrevoked(self) -> Iterator[Add]:
        return iter(self._unrevoked.values())

    def renames(self) -> list[Rename]:
        """Those that are not revoked, oldest first."""
        return self._renames

    def later(self) -> Collection[LaterRecord]:
        """The unrevoked records that are not understood, and so have changed nothing here."""
        return self._later.values()

    def rivals(self, scope: Scope, source: bytes) -> tuple[Add, ...]:
        """The unrevoked adds of one image, oldest first. The last one counts."""
        return self._rivals.get(scope, {}).get(source, ())

    def is_latest(self, add: Add) -> bool:
        """Whether an unrevoked add is the one of its rivals that counts."""
        return self.rivals(add.scope, add.source)[-1] is add

    def products(self) -> list[str]:
        firsts = (next(iter(one.values()))[-1] for one in self._rivals.values() if one)
        return sorted({fold(add.product): add.product for add in firsts}.values())

    def scopes(self, product: str) -> list[Scope]:
        """Every place and space in which the product has examples."""
        folded = fold(product)
        return sorted(s for s, classes in self._classes.items() if classes and s.product == folded)

    def examples(self, product: str) -> list[Add]:
        """The product's adds that count, in every scope and view."""
        members = (member for scope in self.scopes(product) for member in self._members(scope))
        return list(chain.from_iterable(member.adds(None) for member in members))

    def _members(self, scope: Scope) -> list[_Class]:
        classes = self._classes.get(scope, {})
        return [classes[label] for label in sorted(classes)]

    def classes(self, scope: Scope, views: Set[View] | None = None) -> Classes:
        """With `views`, only the adds that were taught through one of them."""
        return {one.label: adds for one in self._members(scope) if (adds := one.adds(views))}

    def views(self, scope: Scope) -> dict[str, Counter[View]]:
        """For each class, how many of its adds were taught through each view."""
        return {member.label: member.views.copy() for member in self._members(scope)}

    def stale(self, scope: Scope, views: Set[View], tolerated: Set[View]) -> list[str]:
        """The classes that have no add through `views`, or were last taught through a view that
        is neither one of them nor `tolerated`."""

        def is_stale(member: _Class) -> bool:
            if member.views.keys().isdisjoint(views):
                return True
            known = {*views, *tolerated}
            if member.views.keys() <= known:
                return False
            return max(member.by_source.values(), key=attrgetter("order")).view not in known

        return [member.label for member in self._members(scope) if is_stale(member)]

    def count(self, key: ClassKey) -> int:
        member = self._classes.get(key[0], {}).get(key[1])
        return len(member.by_source) if member else 0

    def spelling(self, product: str, label: str) -> str:
        """`label` as its class already spells it."""
        members = (self._classes[scope].get(fold(label)) for scope in self.scopes(product))
        return next((member.label for member in members if member), label)

    def digest(self, scope: Scope | None = None) -> str:
        """Covers the names, source, embedding and detail of every add that counts."""
        scopes = self._classes if scope is None else [scope]
        total = sum(
            member.fingerprints for one in scopes for member in self._classes.get(one, {}).values()
        )
        return hashlib.sha256(total.to_bytes(40)).hexdigest()

    def after(self, product: str, records: Sequence[Record]) -> "RecordSet":
        """One product as it would be with `records`."""
        scopes = self.scopes(product)
        return self._with([(s, source) for s in scopes for source in self._rivals[s]], records)

    def changes(self, records: Sequence[Record]) -> Changes:
        targets = {target for r in records if isinstance(r, Revoke) for target in r.targets}
        adds = [r for r in records if isinstance(r, Add)]
        adds += filter(None, map(self.get, sorted(targets)))
        renames = [r for r in records if isinstance(r, Rename)]
        renames += (rename for rename in self._renames if rename.id in targets)
        for product in sorted({fold(rename.product) for rename in renames}):
            adds += self.examples(product)
        images = dict.fromkeys((add.scope, add.source) for add in adds)
        after = self._with(images, records)
        pairs = ((self._latest(*image), after._latest(*image)) for image in images)
        return [(now, then) for now, then in pairs if now != then]

    def _with(self, images: Iterable[tuple[Scope, bytes]], more: Sequence[Record]) -> "RecordSet":
        own = (self._as_taught.get(add.id, add) for image in images for add in self.rivals(*image))
        new = (r for r in more if r.id not in self._revoked or type(r) is Revoke)
        return RecordSet(chain[Record](self._renames, own, new))

    def _latest(self, scope: Scope, source: bytes) -> Add | None:
        rivals = self.rivals(scope, source)
        return rivals[-1] if rivals else None

    def effect(self, records: Sequence[Record]) -> dict[ClassKey, int]:
        """By how much each class would grow or shrink if `records` were inserted."""
        growth: Counter[ClassKey] = Counter()
        for pair in self.changes(records):
            for add, step in zip(pair, (-1, 1), strict=True):
                if add:
                    growth[add.scope, fold(add.label)] += step
        return {key: difference for key, difference in growth.items() if difference}

"""Gathers the box's status and its problems, and lets an engineer accept a loss."""

import shutil
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from edge_runtime.inspection.recipe import Recipe
from edge_runtime.inspection.results import ErrorCode
from edge_runtime.inspection.setup import strictness_of
from edge_runtime.inspection.snapshot import PlacedClass, Snapshot
from edge_runtime.memory.records import fold
from edge_runtime.station.line.inspecting import Inspecting
from edge_runtime.station.line.model_status import left_behind, model_problems, model_statuses
from edge_runtime.station.line.prepared import PreparedInspectors
from edge_runtime.station.operation import operation
from edge_runtime.station.production import usual_pose
from edge_runtime.station.production.production import Production
from edge_runtime.station.state import later_records, retention
from edge_runtime.station.state.database import Database
from edge_runtime.station.state.snapshots import EMPTIED, Emptied, Snapshots, UnknownRecipe
from edge_runtime.station.status import CameraStatus, LineStatus, PassingStatus, Status, StoreStatus
from edge_runtime.station.teaching.frames import TaughtFrames
from edge_runtime.station.teaching.passing_status import passing_classes
from edge_runtime.text import counted, some


class Health:
    def __init__(
        self,
        database: Database,
        snapshots: Snapshots,
        prepared: PreparedInspectors,
        inspecting: Inspecting,
        production: Production,
        frames: TaughtFrames,
    ) -> None:
        self.reporters: dict[str, Callable[[], dict[str, Any]]] = {}
        """Each adds a section to `status`. Its "problems", a list of sentences, are gathered."""
        self._database = database
        self._snapshots = snapshots
        self._prepared = prepared
        self._inspecting = inspecting
        self._production = production
        self._frames = frames

    @operation
    def status(self, product: str | None = None, recipe: int | None = None) -> Status:
        """With neither argument, of the recipe that the line runs."""
        from edge_runtime.cameras.sources import public_source

        database, line = self._database, self._inspecting.line
        settings, chosen = database.settings, self._chosen(product, recipe)
        interfaces = {
            name: msgspec.to_builtins(ask()) for name, ask in self.reporters.copy().items()
        }
        with database.reading:
            live, pin = database.timeline.live, retention.pinned(database.notes)
            products, examples, digest = live.products(), len(live), live.digest()
            try:
                snapshot = self._snapshots.in_effect(chosen.choice)
            except UnknownRecipe:  # It was made after the pin.
                snapshot = self._snapshots.live(chosen.choice)
        moved = usual_pose.moved(snapshot.recipe, self._production.recent.newest()[::-1])
        models = model_statuses(database, line.models if line else None)
        embedder = line.models.peek(snapshot.recipe) if line else None
        idle = "the line has not opened this model" if line else "the daemon is not running"
        passing = self._passing(snapshot)
        too_few = [one.advice[0] for one in passing if not one.can_pass]
        by_source = {
            "store": [*self._store_problems(), *self._release_problems(snapshot)],
            "memory": [*self._memory_problems(snapshot), *too_few],
            "models": model_problems(database, models, snapshot.recipe),
            "line": [*self._line_problems(snapshot), usual_pose.problem(moved)],
            "production": [*self._production.problems(), self._frames.failure],
            **{name: section.pop("problems", ()) for name, section in interfaces.items()},
        }
        problems = {source: list(filter(None, found)) for source, found in by_source.items()}
        return Status(
            name=settings.name,
            data=str(settings.data),
            running=line is not None,
            product=chosen.product,
            recipe=chosen.number or None,
            classes=database.counts(chosen),
            stale=list(map(str, snapshot.stale)),
            passing=passing,
            products=products,
            representations=examples,
            digest=digest,
            checksum=snapshot.checksum,
            method=snapshot.learner.method,
            strictness=strictness_of(snapshot.recipe, snapshot.learner),
            pinned=pin.id if pin else None,
            waiting_for_review=len(database.timeline.waiting),
            model=snapshot.space.name,
            accelerator=embedder.accelerator if embedder else settings.model.accelerator,
            accelerator_reason=embedder.reason if embedder else idle,
            models=models,
            camera=CameraStatus(
                public_source(settings.camera),
                settings.camera.trigger,
                (line.camera.fault or line.frame_problem or None) if line else None,
            ),
            line=self._line_status(),
            moved=moved,
            store=self._store_status(),
            peers=interfaces.get("fleet", {}).get("peers", []),
            problems=[problem for found in problems.values() for problem in found],
            problems_by_source={source: len(found) for source, found in problems.items()},
            interfaces=interfaces,
        )

    @operation
    def acknowledge(self, who: str) -> list[str]:
        """Accept what is emptied, lost or not understood, so that the line runs again. Lists it."""
        database = self._database
        with database.writing:
            emptied = database.notes.get(EMPTIED, Emptied) or []
            done = [f"class {label} of {product} was emptied" for product, label in emptied]
            if (damage := database.store.damage).places or damage.losses:
                done.append(f"damage to the store, with {counted(damage.losses, 'loss')}")
                database.store.acknowledge_damage()
            notes: dict[str, object] = {EMPTIED: None}
            if later := later_records.unacknowledged(database.timeline.live, database):
                done.append(f"{counted(len(later), 'record')} from a later release")
                notes[later_records.ACKNOWLEDGED] = database.revision
            if done:
                event = f"acknowledged {'; '.join(done)}"[:500]
                database.commit(who, notes=notes, event=event)
        self._prepared.settle()
        return done

    def _chosen(self, product: str | None, number: int | None) -> Recipe:
        setup, line = self._database.setup, self._inspecting.line
        running = (
            setup.numbered(line.recipe) if line and (product, number) == (None, None) else None
        )
        return running or setup.choose(product, number)

    def _passing(self, snapshot: Snapshot) -> list[PassingStatus]:
        recipe, line = snapshot.recipe, self._inspecting.line
        # While the line is fitting this recipe, a second fit would only delay it.
        is_coming = line and line.recipe == recipe.number and not self._prepared.peek(recipe.number)
        if is_coming or not any(place.ruled("pass") for place in recipe.all_places):
            return []
        return list(passing_classes(self._inspecting.inspector(recipe.choice)))

    def _line_status(self) -> LineStatus | None:
        if (line := self._inspecting.line) is None:
            return None
        counts = self._production.counts.by_verdict
        return LineStatus(**line.state()._asdict(), simulated=line.camera.simulated, counts=counts)

    def _store_status(self) -> StoreStatus:
        settings, store = self._database.settings, self._database.store
        return StoreStatus(
            bytes=store.size,
            quota_mb=settings.store.quota_mb,
            free_bytes=shutil.disk_usage(settings.data).free if settings.data.exists() else None,
            lost=store.damage.losses,
            damaged_places=store.damage.places,
            set_aside=list(store.damage.set_aside),
            write_failure=self._database.write_failure or self._production.log.failure or None,
            not_understood=len(later_records.not_understood(self._database)),
        )

    def _store_problems(self) -> Iterator[str]:
        yield self._database.write_failure
        damage = self._database.store.damage
        if damage.losses:
            yield (
                f"The store was damaged, and has lost {damage.losses} of its entries. A backup or "
                "a peer heals them; `edge-runtime acknowledge` gives them up."
            )
        elif damage.places:
            yield (
                "The store was damaged, but nothing is lost. Replace the card; "
                "`edge-runtime acknowledge` clears this notice."
            )

    def _release_problems(self, snapshot: Snapshot) -> Iterator[str]:
        number = snapshot.recipe.number
        if records := later_records.not_understood(self._database):
            boxes = some(sorted({record.origin for record in records}))
            yield (
                f"This box stores and relays {counted(len(records), 'record')} from a later "
                f"release, made on {boxes}, but cannot apply them. Upgrade this box."
            )
        if snapshot.fault is ErrorCode.RECORDS_NOT_UNDERSTOOD:
            yield (
                f"Records from a later release might reject parts that recipe {number} passes, so "
                "results are `error` until the upgrade, or `edge-runtime acknowledge`."
            )
        if snapshot.pinned and snapshot.fault is ErrorCode.RECIPE_NOT_UNDERSTOOD:
            yield (
                "A later release wrote the pinned checkpoint, so results are `error`. Upgrade this "
                "box, or use `edge-runtime checkpoint unpin`."
            )
        if numbers := self._database.setup.not_understood:
            yield (
                f"A later release wrote recipe {some(numbers)}, whose results are therefore "
                "`error`. Upgrade this box, or use `edge-runtime recipe delete`."
            )

    def _memory_problems(self, snapshot: Snapshot) -> Iterator[str]:
        recipe = snapshot.recipe
        if snapshot.fault is ErrorCode.CLASS_EMPTIED:
            emptied = self._database.notes.get(EMPTIED, Emptied) or []
            names = some([label for _, label in emptied]) or "lost to damage"
            yield (
                f"A class that recipe {recipe.number} fails has lost all its examples ({names}), "
                "so results are `error` until `edge-runtime acknowledge`."
            )
        held, mqtt = len(self._database.timeline.waiting), self._database.settings.mqtt
        if held and not (mqtt and mqtt.accept == "review"):
            yield (
                f"{counted(held, 'change')} from other boxes would let failing examples pass, and "
                "are held. `edge-runtime fleet accept` or `fleet reject` shows the effect first."
            )
        if snapshot.stale:
            yield (
                f"These classes were taught through another region than recipe {recipe.number}'s, "
                f"so nothing passes: {some(snapshot.stale)}. Teach them again (`edge-runtime "
                "learn --again` does, where frames are kept), or undo them. If "
                "both regions show the same view, confirm that with `edge-runtime recipe set "
                f"{recipe.number or 'N'} --same-view`."
            )
        explained = [*snapshot.stale, *left_behind(self._database, recipe)]
        stale = {(one.place, fold(one.label)) for one in explained}
        untaught = [
            PlacedClass(place.name, place.rules[label].label)
            for place in recipe.all_places
            for label in set(place.ruled("pass")) - set(map(fold, snapshot.classes[place.name]))
            if (place.name, label) not in stale
        ]
        if untaught:
            yield (
                f"These classes are set to pass, but have no examples: {some(sorted(untaught))}. "
                "Teach them, or delete them with `edge-runtime class NAME --delete`."
            )

    def _line_problems(self, snapshot: Snapshot) -> Iterator[str]:
        if (line := self._inspecting.line) is None:
            return
        state, (verdict, parts) = line.state(), line.publisher.forced
        is_explained = state.error is snapshot.fault and state.recipe == snapshot.recipe.number
        if not state.ready and not is_explained:
            yield f"The line is not ready: {state.detail}"
        yield line.frame_problem
        if parts:
            yield f"The verdict is forced to {verdict.word} for {counted(parts, 'more part')}."

"""Reads and changes this box's recipes. Each change records who made it, and when."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from edge_runtime.errors import NeedsEngineer, UsageError
from edge_runtime.inspection import editing
from edge_runtime.inspection.editing import PlaceChange
from edge_runtime.inspection.geometry import Locator, Mask
from edge_runtime.inspection.recipe import (
    DEFAULT_PRODUCT,
    FIRST_DERIVED_NUMBER,
    MAX_RECIPE,
    ActivePlace,
    Place,
    Recipe,
    Rule,
    Ruling,
    clean_region,
)
from edge_runtime.inspection.results import Verdict
from edge_runtime.inspection.snapshot import PlacedClass, stale_classes, taught_with_other_models
from edge_runtime.memory.records import Region, View, clean_name, fold
from edge_runtime.station.line.prepared import PreparedInspectors
from edge_runtime.station.operation import operation
from edge_runtime.station.setup.classes import ClassChanged
from edge_runtime.station.state import retention
from edge_runtime.station.state.database import Database, Event
from edge_runtime.text import counted, some


class ClassRow(Struct, frozen=True):
    label: str
    number: int
    verdict: str
    examples: int


class PlaceRow(Place, frozen=True, kw_only=True):
    examples: int


class Changed(Struct, frozen=True):
    recipe: Recipe
    pinned: bool


def _checked(class_id: int | None) -> int | None:
    if class_id is not None and not 0 <= class_id < FIRST_DERIVED_NUMBER:
        raise UsageError(
            f"a class's number is from 1 to {FIRST_DERIVED_NUMBER - 1}, or 0 for the one "
            f"made from its name, not {class_id}"
        )
    return class_id


class RecipeEditor:
    def __init__(self, database: Database, prepared: PreparedInspectors) -> None:
        self._database = database
        self._prepared = prepared

    @operation
    def every(self) -> list[Recipe]:
        return list(self._database.setup.recipes)

    @operation
    def choose(
        self, product: str | None = None, number: int | None = None, in_effect: bool = False
    ) -> Recipe:
        """The recipe as it is now, or with `in_effect` as the line runs it, which a pin holds."""
        database = self._database
        pin = retention.pinned(database.notes) if in_effect else None
        setup = retention.setup_of(pin, database.notes) if pin else database.setup
        return setup.choose(None if product is None else clean_name(product, "product"), number)

    @operation
    def classes(
        self, product: str | None = None, number: int | None = None, place: str | None = None
    ) -> list[ClassRow]:
        """The taught classes, and those that so far have only a number or a verdict: of one
        place, or of all. Where places give a class different verdicts, it has `varies`."""
        recipe = self.choose(product, number)
        places = recipe.all_places if place is None else (recipe.place(place),)
        counts = self._database.counts(recipe) if place is None else self._counts(recipe, places[0])
        labels = {key: rule.label for one in places for key, rule in one.rules.items()}
        labels |= {fold(label): label for label in counts}
        numbering = recipe.unnamed if len(places) > 1 else places[0]
        rows = []
        for _, label in sorted(labels.items()):
            verdicts = {one.rule(label).verdict or Verdict.RECOGNISED.word for one in places}
            verdict = verdicts.pop() if len(verdicts) == 1 else "varies"
            rows.append(
                ClassRow(label, numbering.class_number(label), verdict, counts.get(label, 0))
            )
        return rows

    @operation
    def places(self, product: str | None = None, number: int | None = None) -> list[PlaceRow]:
        """As they are inspected, in order."""
        recipe = self.choose(product, number)
        return [
            PlaceRow(
                **{field: getattr(place, field) for field in Place.__struct_fields__},
                examples=sum(self._counts(recipe, place).values()),
            )
            for place in recipe.all_places
        ]

    @operation
    def stale_after(self, number: int, region: Region) -> int:
        """How many examples would need teaching again if the recipe had this region."""
        cleaned, old = clean_region(region), self._database.setup.numbered(number)
        if old is None:
            return 0
        return self._made_stale(old, editing.with_views_reset(old, replace(old, region=cleaned)))

    @operation
    def change(
        self,
        number: int,
        who: str,
        *,
        product: str | None = None,
        name: str | None = None,
        region: Region | None = None,
        turn: float | None = None,
        round: bool | None = None,
        masks: tuple[Mask, ...] | None = None,
        strictness: float | Literal["default"] | None = None,
        defects: bool | Literal["default"] | None = None,
        locator: Locator | Literal["off"] | None = None,
        degrees: float | None = None,
        model: str | None = None,
        confirmed: bool = False,
        same_view: bool = False,
    ) -> Changed:
        """Make or change a recipe. What is None stays; the region 0,0,1,1 is the whole frame.

        `same_view` confirms that the regions taught through so far show what this recipe's do.
        """
        with self._database.writing:
            recipe = old = self._database.setup.numbered(number) or Recipe(number, DEFAULT_PRODUCT)
            said = []
            if product is not None and fold(product) != fold(recipe.product):
                recipe = editing.with_product(recipe, clean_name(product, "product"))
                said.append(f"product {recipe.product}")
            if name is not None:
                recipe = replace(recipe, name=name.strip() and clean_name(name, "recipe's name"))
                said.append(f"name {recipe.name}")
            if (unnamed := PlaceChange("", region, turn, round, masks, strictness, defects)).given:
                recipe = editing.with_change(recipe, unnamed)
                said.append(str(unnamed))
            if model is not None:
                recipe = replace(recipe, model=self._database.settings.model.choosing(model).name)
                said.append(f"model {model}")
            if locator is not None or degrees is not None:
                recipe = editing.with_locator(recipe, locator, degrees)
                said.append(f"locates by {recipe.locator}" if recipe.locator else "locating off")
            recipe = self._save_views(old, recipe, who, said, confirmed, same_view)
        return self._settled(recipe)

    @operation
    def set_places(
        self,
        changes: Sequence[PlaceChange],
        who: str,
        *,
        product: str | None = None,
        number: int | None = None,
        only: bool = False,
        confirmed: bool = False,
        same_view: bool = False,
    ) -> Changed:
        """Make or change places, in one step. With `only`, they are all that the recipe has."""
        with self._database.writing:
            recipe = old = self._chosen_or_new(product, number)
            names = [change.name for change in changes]
            if only and not any(names):
                recipe = editing.with_only(recipe, [])
            for change in sorted(changes, key=lambda change: bool(change.like)):
                recipe = editing.with_change(recipe, change)
            if only:
                recipe = editing.with_only(recipe, names)
            said = [f"place {change.name}: {change}" for change in changes]
            recipe = self._save_views(old, recipe, who, said, confirmed, same_view)
        return self._settled(recipe)

    @operation
    def delete_place(self, number: int, name: str, who: str, confirmed: bool = False) -> Changed:
        """Its examples stay, and count again if it is made again."""
        with self._database.writing:
            old = self.choose(number=number)
            gone = old.place(clean_name(name, "place's name")).name
            recipe = editing.with_only(old, [one.name for one in old.places if one.name != gone])
            recipe = self._save_views(old, recipe, who, [f"place {gone} deleted"], confirmed, False)
        return self._settled(recipe)

    @operation
    def set_class(
        self,
        label: str,
        who: str,
        *,
        product: str | None = None,
        number: int | None = None,
        place: str | None = None,
        class_id: int | None = None,
        verdict: Ruling | Literal["none"] | None = None,
    ) -> Changed:
        """Give a class its number and verdict. What is None stays; 0 and "none" take them away.

        With no `place`, this holds in every place. A product that has no recipe gets one.
        """
        database = self._database
        with database.writing:
            recipe = self._chosen_or_new(product, number)
            label = database.timeline.live.spelling(recipe.product, clean_name(label))
            recipe = editing.with_rule(recipe, place, label, _checked(class_id), verdict)
            ruled = recipe.unnamed if place is None else recipe.place(place)
            what = f"class {PlacedClass(ruled.name, label)} is number {ruled.class_number(label)}"
            self._save(recipe, who, f"{what}, verdict {ruled.rule(label).verdict or 'none'}")
        return self._settled(recipe)

    def add_class(
        self,
        number: int,
        label: str,
        who: str,
        class_id: int | None,
        verdict: Ruling | Literal["none"] | None,
    ) -> ClassChanged:
        """A class with no examples yet. A name that is taken, in any spelling, is refused."""
        with self._database.writing:
            recipe, label = self.choose(number=number), clean_name(label)
            rows = self.classes(number=number)
            if taken := next((row for row in rows if fold(row.label) == fold(label)), None):
                raise UsageError(f"there is a class “{taken.label}” already; pick it in the list")
            recipe = replace(recipe, rules=recipe.rules | {fold(label): Rule(label)})
            recipe = editing.with_rule(recipe, None, label, _checked(class_id), verdict)
            self._save(recipe, who, f"class {label} made, verdict {verdict or 'none'}")
        return ClassChanged(label, 0, self._settled(recipe).pinned)

    @operation
    def delete(self, number: int, who: str) -> None:
        """Its product's examples stay."""
        if number == 1 and number not in self._database.setup.not_understood:
            raise UsageError("recipe 1 always exists; change it instead")
        with self._database.writing:
            what = f"recipe {number}: deleted"
            key = self.choose(number=number).key
            self._database.commit(who, notes={key: None}, change=what, event=what)
        self._prepared.settle()

    @operation
    def history(self) -> list[Event]:
        """Who changed recipes, pins, strictness and users, and when. Oldest first."""
        return self._database.notes.under("history/", Event)

    def _counts(self, recipe: Recipe, place: ActivePlace) -> dict[str, int]:
        """Of the examples that count for the place."""
        database = self._database
        scope = recipe.scope(place, database.space_of(recipe).name)
        with database.reading:
            classes = database.timeline.live.classes(scope, place.views)
        return {label: len(adds) for label, adds in classes.items()}

    def _save_views(
        self, old: Recipe, new: Recipe, who: str, said: list[str], confirmed: bool, same_view: bool
    ) -> Recipe:
        """Saves a change that may alter what the places look at."""
        editing.check_recipe(new)
        new = editing.with_views_reset(old, new)
        if same_view:
            new = self._with_taught_views(new)
            said.append("the regions taught through show the same view")
        if not confirmed and (effect := " ".join(self._losses(old, new))):
            raise NeedsEngineer(effect)
        self._save(new, who, ", ".join(said)[:500] or "made")
        return new

    def _made_stale(self, old: Recipe, new: Recipe) -> int:
        """Counts the examples of the classes that are stale once their place's view has changed."""
        database, views = self._database, {place.name: place.view for place in new.all_places}
        moved = [one for one in old.all_places if views.get(one.name, one.view) != one.view]
        with database.reading:
            others = (one for one in database.setup.recipes if one.number != new.number)
            setup = replace(database.setup, recipes=(*others, new))
            stale = stale_classes(database.timeline.live, setup, new, database.space_of(new).name)
            return sum(
                count
                for place in moved
                if not place.like
                for label, count in self._counts(new, place).items()
                if PlacedClass(place.name, label) in stale
            )

    def _losses(self, old: Recipe, new: Recipe) -> Iterator[str]:
        if stale := self._made_stale(old, new):
            yield (
                f"After this change {counted(stale, 'example')}, taught through another region, "
                "will need teaching again."
            )
        before, space = (self._database.space_of(one).name for one in (old, new))
        live = self._database.timeline.live
        if space != before and (classes := taught_with_other_models(live, new, space)):
            yield (
                "Examples serve only the model that they were taught with, so these classes will "
                f"need teaching again: {some(classes)}. Nothing is lost: their examples count "
                "again if you change back."
            )
        kept = {place.name for place in new.all_places}
        gone = (place for place in old.all_places if place.name and place.name not in kept)
        if dropped := [place.name for place in gone if self._counts(old, place)]:
            yield f"Nothing will inspect {some(dropped)}; later places get other bits in the PLC."

    def _with_taught_views(self, recipe: Recipe) -> Recipe:
        live, space = self._database.timeline.live, self._database.space_of(recipe).name

        def others(name: str) -> tuple[View, ...]:
            place = recipe.place(name)
            by_class = live.views(recipe.scope(place, space)).values()
            taught = {view for views in by_class for view in views}
            return tuple(sorted((taught | place.views) - {place.view}, key=str))

        places = tuple(
            replace(place, same_views=() if place.like else others(place.name))
            for place in recipe.places
        )
        return replace(recipe, same_views=() if places else others(""), places=places)

    def _chosen_or_new(self, product: str | None, number: int | None) -> Recipe:
        setup = self._database.setup
        if product and number and number <= MAX_RECIPE and not setup.numbered(number):
            return Recipe(number, clean_name(product, "product"))
        recipe = self.choose(product, number)
        if recipe.number:
            return recipe
        taken = {other.number for other in setup.recipes}
        return replace(recipe, number=min(set(range(1, len(taken) + 2)) - taken))

    def _save(self, recipe: Recipe, who: str, what: str) -> None:
        if recipe != self._database.setup.numbered(recipe.number):
            what = f"recipe {recipe.number}: {what}"
            self._database.commit(who, notes={recipe.key: recipe}, change=what, event=what)

    def _settled(self, recipe: Recipe) -> Changed:
        self._prepared.settle()
        return Changed(recipe, self._database.is_pinned)

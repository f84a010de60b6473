"""Changes to a recipe's places, and the rules that every recipe keeps."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import asdict, replace

from edge_runtime.errors import UsageError
from edge_runtime.inspection.geometry import ANY_ANGLE, WHOLE, Locator, Mask
from edge_runtime.inspection.recipe import (
    FIRST_DERIVED_NUMBER,
    MAX_RECIPE,
    Place,
    Recipe,
    Rule,
    Ruling,
    clean_region,
)
from edge_runtime.memory.records import Region, clean_name, fold

MAX_PLACES = 32
MAX_MASKS = 16
_AREA_FIELDS = {"region", "turn", "round", "masks"}
_LIKE_SIZE = 1.25
"""A place that is drawn this many times larger or smaller than the one it is like is a mistake."""
_GRID = 20


class PlaceChange(Struct, frozen=True, forbid_unknown_fields=True):
    """What is None stays. The name "" is the unnamed place."""

    name: str = ""
    region: Region | None = None
    turn: float | None = None
    round: bool | None = None
    masks: tuple[Mask, ...] | None = None
    strictness: float | Literal["default"] | None = None
    defects: bool | Literal["default"] | None = None
    like: str | None = None
    expect: str | None = None
    """For these two, "" takes it away."""

    @property
    def given(self) -> dict[str, Any]:
        fields = asdict(self).items()
        return {field: value for field, value in fields if value is not None and field != "name"}

    def __str__(self) -> str:
        shown = self.given | ({} if self.masks is None else {"masks": len(self.masks)})
        if self.region:
            shown["region"] = ",".join(f"{round(part, 4):g}" for part in self.region)
        return ", ".join(f"{field} {value}" for field, value in shown.items())


def parse_region(text: str) -> Region:
    if text.strip().lower() in ("full", "none"):
        return WHOLE
    try:
        left, top, width, height = map(float, text.split(","))
    except ValueError:
        raise ValueError(f"{text!r} is not LEFT,TOP,WIDTH,HEIGHT, such as 0.25,0,0.5,1") from None
    return left, top, width, height


def with_change(recipe: Recipe, change: PlaceChange) -> Recipe:
    fields = _cleaned(change)
    if not change.name:
        if any([fields.pop("like", ""), fields.pop("expect", "")]):
            raise UsageError("only a named place can be like another, or expect a class")
        if recipe.places and fields.keys() & _AREA_FIELDS:
            raise UsageError(
                f"recipe {recipe.number} has named places, each with its own region; change them "
                "with `edge-runtime place set NAME`"
            )
        return replace(recipe, **fields)
    name = clean_name(change.name, "place's name")
    old = next((place for place in recipe.places if fold(place.name) == fold(name)), None)
    if old is None and change.region is None:
        raise UsageError(f"the new place {name!r} needs a region")
    if fields.get("like"):
        first = recipe.place(fields["like"])
        fields |= {"like": first.taught_as, "same_views": ()}
    new = replace(old or Place(name), **fields)
    if new.like and (change.region or change.like):
        _check_size(new, recipe.place(new.like))
    places = [new if place is old else place for place in recipe.places]
    return replace(recipe, places=(*places, *([] if old else [new])))


def with_only(recipe: Recipe, names: list[str]) -> Recipe:
    """Only the places with these names, in this order."""
    by_name = {fold(place.name): place for place in recipe.places}
    kept = (by_name[name] for name in dict.fromkeys(map(fold, names)) if name)
    return replace(recipe, places=tuple(kept))


def with_product(recipe: Recipe, product: str) -> Recipe:
    """Another product's `good` must not inherit a pass."""
    places = tuple(replace(one, rules={}, same_views=(), expect="") for one in recipe.places)
    return replace(recipe, product=product, rules={}, same_views=(), places=places)


def with_locator(
    recipe: Recipe, locator: Locator | Literal["off"] | None, degrees: float | None
) -> Recipe:
    """A new reference picture keeps the range of angles, unless one is given."""
    new = None if locator == "off" else locator or recipe.locator
    if new is None and degrees is not None:
        raise UsageError("an angle needs a picture to locate the part by")
    if degrees is None:
        degrees = recipe.locator.degrees if recipe.locator else ANY_ANGLE
    return replace(recipe, locator=new and replace(new, degrees=float(degrees)))


def with_rule(
    recipe: Recipe,
    place: str | None,
    label: str,
    number: int | None,
    verdict: Ruling | Literal["none"] | None,
) -> Recipe:
    """What is None stays. With no `place`, it also overrides what single places have set."""
    key = fold(label)

    def changed(old: Rule) -> Rule:
        return Rule(
            label,
            old.number if number is None else number or None,
            old.verdict if verdict is None else None if verdict == "none" else verdict,
        )

    target = None if place is None else recipe.place(place)
    if target and target.name:
        if target.expect and verdict and (verdict == "pass") != (key == fold(target.expect)):
            raise UsageError(
                f"place {target.name} expects {target.expect}, so that class alone passes there; "
                "change it with `edge-runtime place set NAME --expect CLASS`"
            )
        by_name = {one.name: one for one in recipe.places}
        own = by_name[target.name]
        inherited = recipe.rules | by_name[target.taught_as].rules | own.rules
        rule = changed(inherited.get(key) or Rule(label))
        places = (
            replace(one, rules=one.rules | {key: rule}) if one is own else one
            for one in recipe.places
        )
        return replace(recipe, places=tuple(places))
    rules = recipe.rules | {key: changed(recipe.unnamed.rule(label))}
    if rules[key] == Rule(label) and key not in recipe.rules:  # A class with no examples stays.
        del rules[key]
    places = (
        replace(one, rules=one.rules | {key: changed(one.rules[key])}) if key in one.rules else one
        for one in recipe.places
    )
    return replace(recipe, rules=rules, places=tuple(places))


def with_views_reset(old: Recipe, new: Recipe) -> Recipe:
    """That other views show the same was confirmed for a place's old view, not for its new one."""
    before = {place.name: place.view for place in old.all_places}
    moved = {place.name for place in new.all_places if place.view != before.get(place.name)}
    places = (replace(one, same_views=()) if one.name in moved else one for one in new.places)
    return replace(new, same_views=() if "" in moved else new.same_views, places=tuple(places))


def check_recipe(recipe: Recipe) -> None:
    """Raises UsageError for a recipe that must not be stored, wherever it came from."""
    if not 1 <= recipe.number <= MAX_RECIPE:
        raise UsageError(f"a recipe's number is from 1 to {MAX_RECIPE}, not {recipe.number}")
    if len(recipe.places) > MAX_PLACES:
        raise UsageError(f"a recipe has at most {MAX_PLACES} places")
    if len({fold(place.name) for place in recipe.places}) < len(recipe.places):
        raise UsageError("two places have the same name")
    _check_name(recipe.product, "product")
    if recipe.name:
        _check_name(recipe.name, "recipe's name")
    if recipe.locator and not 0 <= recipe.locator.degrees <= ANY_ANGLE:
        raise UsageError(f"the angle is from 0 to 180 degrees, not {recipe.locator.degrees:g}")
    firsts = {place.name for place in recipe.places if not place.like}
    for place in recipe.places:
        _check_name(place.name, "place's name")
        if place.like and place.like not in firsts:
            raise UsageError(
                f"place {place.name} is like {place.like}, which must stay a place with classes "
                f"of its own; change or delete {place.name} first"
            )
        if place.like and (place.masks or place.round):
            raise UsageError(
                f"place {place.name} is like {place.like}, and so has its shape and masks; set "
                "them there"
            )
    for place in (recipe.unnamed, *recipe.places):
        _check_place(place)


def _cleaned(change: PlaceChange) -> dict[str, Any]:
    fields = change.given
    if change.region is not None:
        fields["region"] = clean_region(change.region)
    if change.turn is not None:
        fields["turn"] = round(float(change.turn), 2) + 0.0
    if change.masks is not None:
        masks = (Mask(clean_region(mask.region) or WHOLE, mask.round) for mask in change.masks)
        fields["masks"] = tuple(dict.fromkeys(masks))
    if change.strictness is not None:
        fields["strictness"] = None if change.strictness == "default" else float(change.strictness)
    if change.defects == "default":
        fields["defects"] = None if change.name else True
    if change.expect:
        fields["expect"] = clean_name(change.expect)
    return fields


def _check_name(name: str, what: str) -> None:
    if clean_name(name, what) != name:
        raise UsageError(f"the {what} {name!r} has spaces around it, or is not normalised")


def _check_size(place: Place, first: Place) -> None:
    sizes = zip((place.region or WHOLE)[2:], (first.region or WHOLE)[2:], strict=True)
    if any(not 1 / _LIKE_SIZE <= own / other <= _LIKE_SIZE for own, other in sizes):
        width, height = (first.region or WHOLE)[2:]
        raise UsageError(
            f"a place that is like {first.name} has its size, {width:g} by {height:g}; for one "
            "that lies at another angle, give that size and a turn"
        )


def _check_place(place: Place) -> None:
    if place.strictness is not None and not 0 <= place.strictness <= 100:
        raise UsageError(f"strictness is from 0 to 100, not {place.strictness:g}")
    if not -ANY_ANGLE <= place.turn <= ANY_ANGLE:
        raise UsageError(f"a turn is from -180 to 180 degrees, not {place.turn:g}")
    if len(place.masks) > MAX_MASKS:
        raise UsageError(f"a place has at most {MAX_MASKS} masks")
    for region in (place.region or WHOLE, *(mask.region for mask in place.masks)):
        clean_region(region)
    if place.masks and not any(_counts(place, x, y) for x in range(_GRID) for y in range(_GRID)):
        raise UsageError("the masks cover the whole region, so nothing would be inspected")
    if place.expect:
        _check_name(place.expect, "label")
    for key, rule in place.rules.items():
        _check_name(rule.label, "label")
        if key != fold(rule.label) or not 0 <= (rule.number or 0) < 2 * FIRST_DERIVED_NUMBER:
            raise UsageError(f"the rule for class {rule.label!r} has a wrong key or number")


def _counts(place: Place, column: int, row: int) -> bool:
    left, top, width, height = place.region or WHOLE
    x, y = left + width * (column + 0.5) / _GRID, top + height * (row + 0.5) / _GRID
    inside = Mask(place.region or WHOLE, place.round).covers(x, y)
    return bool(inside) and not any(mask.covers(x, y) for mask in place.masks)

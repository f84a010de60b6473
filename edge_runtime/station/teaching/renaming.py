"""Lets a class's rules follow its examples to a new name.

Recipes stay on their box, so each box moves its own rules when a rename takes effect there.
"""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from edge_runtime.inspection.recipe import Recipe, Rule
from edge_runtime.memory.records import Add, Record, Rename, Revoke, fold
from edge_runtime.station.state.database import Database


def class_labels(database: Database, product: str) -> dict[str, str]:
    """Of the classes that have examples or a rule, by folded label."""
    recipes = database.setup.serving(product)
    places = (place for recipe in recipes for place in (recipe.unnamed, *recipe.places))
    labels = [rule.label for place in places for rule in place.rules.values()]
    labels += (place.expect for recipe in recipes for place in recipe.places if place.expect)
    labels += {add.label for add in database.timeline.live.examples(product)}
    return {fold(label): label for label in labels}


def recipes_after_relabel(database: Database, adds: Sequence[Add], new: str) -> list[Recipe]:
    """Where `adds` are all of a failing class and `new` is no class yet, it fails too.

    The old class keeps its rules, since undoing the relabel gives it its examples back.
    """
    product, old = adds[0].product, fold(adds[0].label)
    whole = {add.id for add in database.timeline.live.examples(product) if fold(add.label) == old}
    if whole != {add.id for add in adds} or fold(new) in class_labels(database, product):
        return []

    def extended(rules: dict[str, Rule]) -> dict[str, Rule]:
        if old not in rules:
            return rules
        verdict = rules[old].verdict
        return rules | {fold(new): Rule(new, verdict=verdict if verdict == "fail" else None)}

    return [
        replace(
            recipe,
            rules=extended(recipe.rules),
            places=tuple(replace(one, rules=extended(one.rules)) for one in recipe.places),
        )
        for recipe in database.setup.serving(product)
        if any(old in place.ruled("fail") for place in (recipe.unnamed, *recipe.places))
    ]


def recipes_after(database: Database, records: Sequence[Record]) -> list[Recipe]:
    """The recipes that the renames in `records`, or their undoing, change."""
    live = database.timeline.live
    undone = {target for r in records if isinstance(r, Revoke) for target in r.targets}
    renames = [r for r in records if isinstance(r, Rename)]
    renames += (rename for rename in live.renames() if rename.id in undone)
    changed: dict[int, Recipe] = {}
    for product in {fold(rename.product) for rename in renames}:
        before = {add.id: add.label for add in live.examples(product)}
        after = {add.id: add.label for add in live.after(product, records).examples(product)}
        moves = Counter((old, after[id_]) for id_, old in before.items() if id_ in after)
        staying = {fold(old) for old, new in moves if fold(old) == fold(new)}
        renamed = {old: new for (old, new), _ in reversed(moves.most_common()) if old != new}
        for recipe in database.setup.serving(product):
            moved = with_renamed(recipe, renamed, staying)
            if moved != recipe and recipe.number not in database.setup.not_understood:
                changed[recipe.number] = moved
    return list(changed.values())


def with_renamed(recipe: Recipe, renamed: dict[str, str], staying: set[str]) -> Recipe:
    """`staying` has the folded labels that keep examples of their own. They keep their rules, so
    that a rename into such a class cannot give it a pass."""

    def moved(rules: dict[str, Rule], is_inherited: bool) -> dict[str, Rule]:
        leaving = {fold(old) for old in renamed} - staying
        kept = {label: rule for label, rule in rules.items() if label not in leaving}
        for old, new in renamed.items():
            is_free = fold(new) not in staying | kept.keys()
            if fold(old) == fold(new) and fold(old) in rules:
                kept[fold(new)] = replace(rules[fold(old)], label=new)
            elif is_free and (is_inherited or fold(old) in rules):
                rule = rules.get(fold(old)) or Rule(old)
                number = rule.number or recipe.unnamed.class_number(old)
                kept[fold(new)] = Rule(new, number, rule.verdict)
            elif fold(old) in rules and rules[fold(old)].verdict == "fail":
                kept[fold(old)] = rules[fold(old)]  # So that the emptied class stops the line.
        return kept

    def expected(label: str) -> str:
        follows = {fold(old): new for old, new in renamed.items()}.get(fold(label), label)
        return follows if fold(follows) == fold(label) or fold(follows) not in staying else label

    places = tuple(
        replace(one, rules=moved(one.rules, False), expect=expected(one.expect))
        for one in recipe.places
    )
    return replace(recipe, rules=moved(recipe.rules, True), places=places)

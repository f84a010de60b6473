"""Whether each passing class has enough examples, and what would help it."""

from collections.abc import Iterator

from edge_runtime.inspection.inspector import Inspector
from edge_runtime.inspection.snapshot import PlacedClass
from edge_runtime.station.status import PassingStatus
from edge_runtime.text import counted, some
from edge_runtime.vision.spec import specs


def passing_classes(inspector: Inspector) -> Iterator[PassingStatus]:
    from edge_runtime.memory.passing.passing_class import FEWEST

    has_patches = any(spec.space.name == inspector.space for spec in specs().values())
    listed = set()  # Like places share their classes.
    for one in inspector.places:
        for label, standing in one.check.standings.items() if one.check else ():
            name = PlacedClass(one.place.taught_as, label)
            if name in listed:
                continue
            listed.add(name)
            odd, advice = [key.hex() for key in standing.odd], []
            can_pass = standing.can_pass
            if standing.is_outdated:
                advice.append(
                    f"{name} passes nothing, as its detail is from another version of the defect "
                    "check. Teach it again, and the failing classes too."
                )
            elif not can_pass:
                advice.append(
                    f"{name} is set to pass, but has {counted(standing.examples, 'example')}. It "
                    f"is named, and passes nothing until it has {FEWEST}."
                )
            elif one.place.defects and not has_patches:
                advice.append(f"{name} is judged as a whole: this model cannot check for defects.")
            elif one.place.defects and not standing.checks_defects:
                advice.append(
                    f"{name} is not checked for small defects, as only {standing.detailed} of its "
                    "examples have detail. Teaching them again turns the check on."
                )
            if can_pass and standing.wanted:
                advice.append(
                    f"{name} would gain from {standing.wanted} more good parts. Until then its "
                    "limits are tight, and more good parts are rejected."
                )
            if odd:
                advice.append(
                    f"{name} has {counted(len(odd), 'odd example')}, unlike all the others: "
                    f"{some(odd)}. Parts like those pass, so if one is no "
                    "good part, undo it with `edge-runtime undo --id ID`."
                )
            yield PassingStatus(
                *name, standing.examples, can_pass, standing.checks_defects, standing.wanted, odd,
                advice,
            )  # fmt: skip

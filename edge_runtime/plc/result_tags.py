"""A result as the values of the `Result` and `Places` tags."""

from edge_runtime.inspection.results import Inspection, Result, Verdict
from edge_runtime.plc.tags import FOLDERS, Value

JUDGED_AT = "judged at"
"""In a view beside the tags: the result's time of day, or 0 with no result."""
_TAGS = [*FOLDERS["Result"], *FOLDERS["Places"]]
RESULT_PATHS = frozenset(tag.path for tag in _TAGS)
"""The tags that change in one step, with each result."""
NO_RESULT: dict[str, Value] = {tag.path: tag.zero for tag in _TAGS} | {JUDGED_AT: 0.0}
_CLASSES = [tag.path for tag in FOLDERS["Places"][1:]]
_NONE = -1.0
"""For a figure that was not measured. A PLC handles NaN badly."""
_LARGEST_REAL = 3e38


def result_tags(result: Result, trigger_id: int, boot_id: int) -> dict[str, Value]:
    return outcome_tags(result) | {
        JUDGED_AT: result.when,
        "Result.Id": result.id,
        "Result.TriggerId": trigger_id,
        "Result.PartId": result.part_id,
        "Result.BootId": boot_id,
        "Result.MemoryChecksum": result.checksum,
        "Result.Recipe": result.recipe,
        "Result.ProcessingMs": result.processing_ms,
        "Result.Serial": result.serial,
        "Result.Frame": result.frame % 2**32,
        "Result.Series": result.series,
        "Places.ResultId": result.id,
    }


def outcome_tags(inspection: Inspection) -> dict[str, Value]:
    """What is said of the image. The tags that say which part it was are zero."""
    spot, pose = inspection.spot or (_NONE, _NONE), inspection.pose or (_NONE, _NONE, 0.0)
    deviation = _NONE if inspection.deviation is None else inspection.deviation
    places = inspection.by_place
    return NO_RESULT | {
        "Result.Verdict": inspection.verdict,
        "Result.ErrorCode": inspection.error,
        "Result.ClassId": inspection.class_id,
        "Result.ClassName": inspection.label or "",
        "Result.Score": inspection.score,
        "Result.Reason": inspection.reason,
        "Result.Deviation": min(deviation, _LARGEST_REAL),
        "Result.SpotX": spot[0],
        "Result.SpotY": spot[1],
        "Result.PoseX": pose[0],
        "Result.PoseY": pose[1],
        "Result.PoseDegrees": pose[2],
        "Result.FailedPlaces": _failed_places(inspection),
        **{path: place.class_id for path, place in zip(_CLASSES, places, strict=False)},
    }


def _failed_places(inspection: Inspection) -> int:
    """A bit for each place. A reject that no named place explains sets every place's bit."""
    places = inspection.by_place
    failed = sum(1 << n for n, place in enumerate(places) if place.verdict != Verdict.PASS)
    if inspection.verdict == Verdict.PASS or (inspection.places and failed):
        return failed
    return 2**32 - 1 if inspection.verdict == Verdict.ERROR else (1 << len(places)) - 1

"""Verdicts, error codes and the result of one inspection. The numbers are public and fixed."""

from collections.abc import Sequence
from enum import IntEnum, unique
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from msgspec import Struct, structs

if TYPE_CHECKING:
    from numpy.typing import NDArray

from edge_runtime.errors import UsageError
from edge_runtime.inspection.geometry import Window


class Verdict(IntEnum):
    NONE = 0
    PASS = 1
    FAIL = 2
    UNKNOWN = 3
    ERROR = 4
    RECOGNISED = 5

    @property
    def word(self) -> str:
        return self.name.lower()


class Explained(IntEnum):
    """Each member is a number and a sentence."""

    meaning: str

    def __new__(cls, number: int, meaning: str = "") -> Self:
        code = int.__new__(cls, number)
        code._value_ = number
        code.meaning = meaning
        return code

    @property
    def word(self) -> str:
        return self.name.lower()


@unique
class ErrorCode(Explained):
    NONE = 0, "No error."
    CAMERA = 1, "The camera gave no fresh frame."
    DEADLINE = 2, "The answer was not ready by the deadline."
    IMAGE = 3, "The frame is not a readable image."
    MODEL = 4, "The model or its accelerator failed."
    UNKNOWN_RECIPE = 5, "No recipe has this number."
    WRONG_BOOT_ID = 6, "Control.BootId is from another start of the box."
    CLASS_EMPTIED = 7, "A class that this recipe fails lost all its examples. Acknowledge it."
    STORE_UNSAFE = 8, "Damage to the store may have cost an undo or a recipe. Acknowledge it."
    CHANGEOVER = 9, "The recipe is still being prepared."
    STALLED = 10, "The inspection path hangs or has stopped."
    FORCED = 11, "The verdict was forced, to prove the reject gate."
    INTERNAL = 12, "A fault in the program. The log has the details."
    STALE_EXAMPLES = 13, "Classes were taught with another region or model. Teach them again."
    FRAME_LOST = 14, "A sensor fired the camera, but no whole frame came."
    OVERRUN = 15, "Too many frames were waiting. Parts come faster than they can be inspected."
    HARDWARE_TRIGGERED = 16, "A sensor fires this camera, so it takes no other trigger."
    RECORDS_NOT_UNDERSTOOD = 17, "Records of a later release may matter. Upgrade, or acknowledge."
    RECIPE_NOT_UNDERSTOOD = 18, "A later release wrote this recipe. Upgrade the box."
    BAD_SERIAL = 19, "The serial has over 32 bytes or a control character, or is not UTF-8."
    STORE_DAMAGED = 100, "Warning: damage to the store cost some examples. The line runs on."
    STORE_UNWRITABLE = 101, "Warning: the last write to the store failed. The line runs on."


@unique
class Reason(Explained):
    """Why a part or a place did not pass."""

    NONE = 0, "It passed."
    ERROR = 1, "It could not be inspected. The error code says why."
    FORCED = 2, "The verdict was forced, to prove the reject gate."
    FAILING_CLASS = 3, "It is of a class that is set to fail."
    NO_VERDICT = 4, "It is of a class that is set neither to pass nor to fail."
    UNRECOGNISED = 5, "It is not clearly of any taught class."
    BLANK = 6, "The picture has almost no contrast."
    DEFECT = 7, "It is of a class that passes, but a patch of it is unlike the good examples."
    UNFAMILIAR = 8, "It is nearest to a class that passes, but as a whole unlike its examples."
    AMBIGUOUS = 9, "It is like a class that passes, but too like another class as well."
    TOO_FEW = 10, "Its class is set to pass, but has too few usable examples."
    DARK = 11, "The picture is much darker than the examples. Check the lamp and the lens."
    BRIGHT = 12, "The picture is much brighter than the examples."
    COLOUR = 13, "The picture, or its light, has another colour than the examples."
    BLURRED = 14, "The picture is much less sharp than the examples. Check the focus and the lens."
    NOT_FOUND = 20, "The part was not found in the frame."
    FOUND_TWICE = 21, "More than one part was found in the frame."
    OUTSIDE = 22, "The place is not wholly in the frame."
    WRONG_CLASS = 23, "It is of another class than the place expects."


Cause = Literal["plc", "method", "continuous", "hardware", "page", "http", "capture"]
Mark = Literal["", "capture", "forced", "simulated"]
"""Why a result is not production, if it is not."""
MAX_SERIAL_BYTES = 32
Pose = tuple[float, float, float]
"""Of a located part: x and y as fractions of the frame, and degrees counter-clockwise from its
reference pose."""

_WORST_FIRST = (Verdict.ERROR, Verdict.FAIL, Verdict.UNKNOWN, Verdict.RECOGNISED, Verdict.PASS)


class Heat(Struct, frozen=True):
    """The deviation of each patch of a place, a byte each, row by row."""

    LIMIT: ClassVar[int] = 64
    """The byte that stands for a deviation of 1."""

    columns: int
    cells: bytes
    window: Window
    """Where the place lay in the frame."""

    @classmethod
    def of(cls, deviations: "NDArray[Any]", window: Window) -> "Heat":
        cells = (deviations * cls.LIMIT).round().clip(0, 255).astype("uint8")
        return cls(deviations.shape[1], cells.tobytes(), window)


class Outcome(Struct, frozen=True, kw_only=True):
    """What is said of a place, and of a whole part."""

    verdict: Verdict
    reason: Reason = Reason.NONE
    label: str | None = None
    """None where it is unknown."""
    nearest: str | None = None
    class_id: int = 0
    score: float = 0.0
    ranking: tuple[tuple[str, float], ...] = ()
    deviation: float | None = None
    """How unlike the nearest passing class it is; 1 is the limit."""
    spot: tuple[float, float] | None = None
    """The worst patch, as fractions of the frame."""
    heat: Heat | None = None
    """It is in no JSON."""

    def as_json(self) -> dict[str, Any]:
        """The fields as every interface gives them."""
        reason = self.reason.word if self.reason else None
        fields = structs.asdict(self) | {"verdict": self.verdict.word, "reason": reason}
        del fields["heat"]
        return fields


class PlaceOutcome(Outcome, frozen=True, kw_only=True):
    name: str


class Inspection(Outcome, frozen=True, kw_only=True):
    """What an inspector says of one image. Its outcome is its worst place's."""

    error: ErrorCode = ErrorCode.NONE
    detail: str = ""
    """The error in words."""
    pose: Pose | None = None
    places: tuple[PlaceOutcome, ...] = ()
    """Empty for a recipe that names no place."""

    @classmethod
    def of(cls, places: Sequence[PlaceOutcome], pose: Pose | None = None) -> "Inspection":
        worst = min(places, key=lambda p: (_WORST_FIRST.index(p.verdict), -(p.deviation or 0)))
        fields = {name: getattr(worst, name) for name in Outcome.__struct_fields__}
        return Inspection(**fields, pose=pose, places=tuple(places) if worst.name else ())

    @classmethod
    def failed(cls, error: ErrorCode, detail: str = "") -> "Inspection":
        return Inspection(
            verdict=Verdict.ERROR, reason=Reason.ERROR, error=error, detail=detail or error.meaning
        )

    @property
    def by_place(self) -> Sequence[Outcome]:
        """One for each of the recipe's places, the unnamed one included."""
        return self.places or (self,)

    def as_json(self) -> dict[str, Any]:
        return super().as_json() | {"places": [place.as_json() for place in self.places]}


class Result(Inspection, frozen=True, kw_only=True):
    """The line's answer to one request."""

    id: int
    when: float
    cause: Cause
    recipe: int
    trigger_id: int = 0
    part_id: int = 0
    serial: str = ""
    simulated: bool = False
    series: int = 0
    frame: int = 0
    """The camera's number for a frame that a sensor fired. It counts within a series."""
    processing_ms: float = 0.0
    product: str = ""
    checksum: int = 0
    commit: int = 0
    """The memory that inspected the part, as a commit of this box's store."""

    @property
    def mark(self) -> Mark:
        if self.cause == "capture":
            return "capture"
        if self.error == ErrorCode.FORCED:
            return "forced"
        return "simulated" if self.simulated else ""


def clean_serial(text: str) -> str:
    """A part's serial as it is logged. Empty where it has none."""
    serial = text.strip()
    if not serial.isprintable():
        raise UsageError(f"the serial {serial[:40]!r} holds a control character or is not UTF-8")
    if len(serial.encode()) > MAX_SERIAL_BYTES:
        raise UsageError(f"the serial {serial[:40]!r} is longer than {MAX_SERIAL_BYTES} bytes")
    return serial

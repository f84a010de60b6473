"""A function block as a Logix routine, between the copies from and to the box's arrays.

Logix has no IEC function blocks, unsigned numbers or TIME. So the block's variables become the
members of one tag, its numbers DINT, its times milliseconds, and its timers TONR.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from edge_runtime.plc.logix.arrays import FROM_BOX, MORE_FROM_BOX, TO_BOX, TagArray
from edge_runtime.plc.tags import FOLDERS, Type

_TYPES = {"UINT": "DINT", "UDINT": "DINT", "TIME": "DINT", "TON": "FBD_TIMER"}
_COMMENT = r"\(\*.*?\*\)"


class Member(NamedTuple):
    name: str
    type: str
    size: int = 0
    """Of an array."""


class Routine(NamedTuple):
    members: list[Member]
    """Of the tag that holds its inputs, outputs and state."""
    lines: list[str]


def logix_type(iec_type: str) -> str:
    kind = iec_type.partition("[")[0]
    return f"{kind}_t" if kind.startswith("Edge") else _TYPES.get(kind, kind)


def routine_of(block: str, tag: str) -> Routine:
    head, _, body = block.removesuffix("END_FUNCTION_BLOCK\n").rpartition("END_VAR\n")
    members, defaults, first_scan = [], [], []
    head = re.sub(_COMMENT, "", head + "END_VAR", flags=re.S)
    for section, declarations in re.findall(r"\b(VAR\w*)(.*?)END_VAR", head, re.S):
        for names, kind, start in re.findall(r"(\w[\w, ]*) : (\S+?)(?: := (\S+))?;", declarations):
            for one in names.split(", "):
                members.append(Member(one, logix_type(kind)))
                if kind == "TIME" and start != "T#0s":
                    defaults.append(f"IF {one} = 0 THEN {one} := {start}; END_IF;")
                elif kind != "TIME" and start:
                    first_scan.append(f"    IF {one} = 0 THEN {one} := {start}; END_IF;")
                elif section != "VAR_INPUT" and logix_type(kind) in ("BOOL", "DINT"):
                    first_scan.append(f"    {one} := 0;")
    members += [Member(folder, f"Edge{folder}_t") for folder in ("Places", "Counters")]
    members += [Member("received", "DINT", FROM_BOX.size), Member("toSend", "DINT", TO_BOX.size)]
    text = "\n".join(
        [
            *defaults,
            "(* Tags outlast a stop, but a verdict must not. *)",
            "IF S:FS THEN",
            *first_scan,
            "END_IF;",
            "",
            "(* An array whose two ends differ was copied while the box wrote it. *)",
            *_copy_in(MORE_FROM_BOX, tag),
            *_copy_in(FROM_BOX, tag),
            _in_logix_dialect(body),
            "(* A lost link leaves the last result in the array. *)",
            "IF NOT isAlive THEN",
            "    Result.Verdict := 0;",
            "END_IF;",
            "",
            *_copy_out(tag),
        ]
    )
    names = "|".join(member.name for member in members)
    pattern = rf"{_COMMENT}|(?<![\w.:])({names})\b"
    text = re.sub(pattern, lambda m: f"{tag}.{m[1]}" if m[1] else m[0], text, flags=re.S)
    return Routine(members, _with_logix_constants(text).splitlines())


def _in_logix_dialect(body: str) -> str:
    timer = r"\1\2.TimerEnable := \3;\n\1\2.PRE := \4;\n\1TONR(\2);"
    body = re.sub(r"(?m)^( *)(\w+)\(IN := ([^;]*), PT := (\S+)\);", timer, body)
    body = body.replace("Control.Serial := Serial;", "COP(Serial, Control.Serial, 1);")
    return re.sub(r"\.Q\b", ".DN", body)


def _with_logix_constants(text: str) -> str:
    text = re.sub(r"T#(\d+)(m?)s", lambda m: m[1] if m[2] else str(1000 * int(m[1])), text)
    text = text.replace("= UDINT#4294967295 THEN", "= 2147483647 THEN")  # Where ids wrap.
    text = text.replace("UDINT#4294967295", "-1")
    return re.sub(r"\bTRUE\b", "1", re.sub(r"\bFALSE\b", "0", text))


def _copy_in(array: TagArray, tag: str) -> Iterator[str]:
    yield f"CPS({tag}{array.suffix}[0], received[0], {array.size});"
    yield f"IF received[0] = received[{array.size - 1}] THEN"
    for one, at in array.places.items():
        if one.type is Type.String:
            yield f"    {one.path}.LEN := received[{at}];"
            yield f"    COP(received[{at + 1}], {one.path}.DATA[0], {one.text_bytes});"
        elif one.type is Type.Float:
            yield f"    COP(received[{at}], {one.path}, 1);"
        else:
            yield f"    {one.path} := received[{at}]{' <> 0' if one.type is Type.Boolean else ''};"
    yield "END_IF;"


def _copy_out(tag: str) -> Iterator[str]:
    for one in FOLDERS["Control"]:
        at = TO_BOX.places[one]
        if one.type is Type.String:
            yield f"toSend[{at}] := {one.path}.LEN;"
            yield f"COP({one.path}.DATA[0], toSend[{at + 1}], {one.text_bytes // 4});"
        else:
            yield f"toSend[{at}] := {one.path};"
    yield "(* The count tells the box that this routine runs, and that its copy is whole. *)"
    yield "toSend[0] := toSend[0] MOD 1000000000 + 1;"
    yield f"toSend[{TO_BOX.size - 1}] := toSend[0];"
    yield f"CPS(toSend[0], {tag}{TO_BOX.suffix}[0], {TO_BOX.size});"

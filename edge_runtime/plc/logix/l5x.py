"""A routine with its data types and tags, as the L5X file that Studio 5000 imports."""

from collections.abc import Iterable
from xml.dom.minidom import Document, Element

from edge_runtime.plc.logix.arrays import FROM_BOX, MORE_FROM_BOX, TO_BOX
from edge_runtime.plc.logix.routine import Member, logix_type, routine_of
from edge_runtime.plc.tags import FOLDERS

_RADIXES = {"SINT": "Decimal", "DINT": "Decimal", "BIT": "Decimal", "REAL": "Float"}
_ACCESS = "Read/Write"


def l5x(name: str, block: str, tag: str) -> bytes:
    """`block` is the source of the function block `name`, and `tag` begins the tags' names."""
    routine, document = routine_of(block, tag), Document()

    def add(parent: Document | Element, kind: str, /, **attributes: object) -> Element:
        element = document.createElement(kind)
        for key, value in attributes.items():
            element.setAttribute(key, str(value))
        parent.appendChild(element)
        return element

    root = add(
        document,
        "RSLogix5000Content",
        SchemaRevision="1.0",
        SoftwareRevision="20.01",
        TargetName=f"{tag}Routine",
        TargetType="Routine",
        TargetSubType="ST",
        ContainsContext="true",
        ExportOptions="References NoRawData DecoratedData Context Dependencies",
    )
    controller = add(root, "Controller", Use="Context", Name="Controller")
    types = add(controller, "DataTypes", Use="Context")
    structures = {
        f"Edge{folder}_t": [Member(one.name, logix_type(one.iec_type)) for one in tags]
        for folder, tags in FOLDERS.items()
    }
    for kind, members in (structures | {f"{name}_t": routine.members}).items():
        listing = add(add(types, "DataType", Name=kind, Family="NoFamily", Class="User"), "Members")
        for attributes in _members(members):
            add(listing, "Member", **attributes)
    tags = add(controller, "Tags", Use="Context")
    usual = {"TagType": "Base", "Constant": "false", "ExternalAccess": _ACCESS}
    add(tags, "Tag", Name=tag, DataType=f"{name}_t", **usual)
    for suffix, size, _ in (TO_BOX, FROM_BOX, MORE_FROM_BOX):
        array = {"DataType": "DINT", "Dimensions": size, "Radix": "Decimal"}
        add(tags, "Tag", Name=tag + suffix, **array, **usual)
    programs = add(controller, "Programs", Use="Context")
    program = add(programs, "Program", Use="Context", Name="MainProgram")
    routines = add(program, "Routines", Use="Context")
    target = add(routines, "Routine", Use="Target", Name=f"{tag}Routine", Type="ST")
    content = add(target, "STContent")
    for number, line in enumerate(routine.lines):
        element = add(content, "Line", Number=number)
        element.appendChild(document.createCDATASection(line))
    return document.toprettyxml("", encoding="UTF-8", standalone=True)


def _members(members: Iterable[Member]) -> Iterable[dict[str, object]]:
    """A BOOL is a bit of a hidden SINT, which up to eight neighbours share."""
    host, bit = "", 8
    for number, member in enumerate(members):
        if member.type != "BOOL":
            bit = 8
            yield _member(member)
            continue
        if bit == 8:
            host, bit = f"ZZZZZZZZZZEdge{number}", 0
            yield _member(Member(host, "SINT")) | {"Hidden": "true"}
        yield _member(Member(member.name, "BIT")) | {"Target": host, "BitNumber": bit}
        bit += 1


def _member(member: Member) -> dict[str, object]:
    return {
        "Name": member.name,
        "DataType": member.type,
        "Dimension": member.size,
        "Radix": _RADIXES.get(member.type, "NullType"),
        "Hidden": "false",
        "ExternalAccess": _ACCESS,
    }

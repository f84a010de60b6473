"""A function block that copies between register arrays and the tags' structures, for an S7."""

from edge_runtime.plc.modbus.registers import BLOCKS, FIELDS, RegisterField
from edge_runtime.plc.tags import Type
from edge_runtime.settings.modbus import ModbusSettings

_FIRST_READ = BLOCKS["Status"].start
_FROM_32_BITS = {
    Type.UInt32: "{}",
    Type.Int32: "UDINT_TO_DINT({})",
    Type.Float: "DWORD_TO_REAL(UDINT_TO_DWORD({}))",
}
_BLOCK = """\
(* Call it every cycle, before EdgeInspect. It leaves out the texts.
   DWORD_TO_REAL must copy the bits, as it does on an S7. *)
FUNCTION_BLOCK EdgeRegisters
VAR_INPUT
    Received : ARRAY[0..{last_read}] OF UINT; (* The last whole read, from register {first}. *)
    Control : EdgeControl;
END_VAR
VAR_OUTPUT
    ToSend : ARRAY[0..{last_written}] OF UINT; (* To be written from register 0. *)
    Status : EdgeStatus;
    Result : EdgeResult;
END_VAR

{body}
END_FUNCTION_BLOCK
"""


def register_block(settings: ModbusSettings) -> str:
    numbers = [field for field in FIELDS.values() if field.tag.type is not Type.String]
    written = [field for field in numbers if field.tag.writable]
    read = [field for field in numbers if field.tag.folder in ("Status", "Result")]
    high = 0 if settings.word_order == "high-first" else 1
    lines = [
        *(_copy_in(field, high) for field in read),
        *(_copy_out(field, high) for field in written),
    ]
    return _BLOCK.format(
        first=_FIRST_READ,
        last_read=read[-1].addresses[-1] - _FIRST_READ,
        last_written=written[-1].addresses[-1],
        body="\n".join(lines),
    )


def _copy_in(field: RegisterField, high: int) -> str:
    tag, words = field.tag, [f"Received[{at - _FIRST_READ}]" for at in field.addresses]
    if field.words == 1:
        return f"{tag.path} := {words[0]}{' <> 0' if tag.type is Type.Boolean else ''};"
    joined = f"UINT_TO_UDINT({words[high]}) * 65536 + UINT_TO_UDINT({words[1 - high]})"
    return f"{tag.path} := {_FROM_32_BITS[tag.type].format(joined)};"


def _copy_out(field: RegisterField, high: int) -> str:
    tag, at = field.tag, field.address
    if field.words == 1:
        return f"ToSend[{at}] := {tag.path};"
    value = f"DINT_TO_UDINT({tag.path})" if tag.type is Type.Int32 else tag.path
    return (
        f"ToSend[{at + high}] := UDINT_TO_UINT({value} / 65536);\n"
        f"ToSend[{at + 1 - high}] := UDINT_TO_UINT({value} MOD 65536);"
    )

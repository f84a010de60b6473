"""The Call service. Methods run on other threads, so a slow one delays no tag."""

import asyncio
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from asyncua import ua

from edge_runtime.errors import ImageError, ModelError, UsageError
from edge_runtime.inspection.results import ErrorCode, Inspection, clean_serial
from edge_runtime.plc.driver import Driver, Grant
from edge_runtime.plc.opcua.methods import METHODS, OBJECT, Method
from edge_runtime.plc.opcua.nodes import own_id, own_path
from edge_runtime.plc.opcua.refusal import Code
from edge_runtime.plc.result_tags import outcome_tags
from edge_runtime.plc.tags import Type

_BITS = {Type.UInt16: 16, Type.UInt32: 32}


class Calls:
    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self._station = driver.station
        self._inspections = ThreadPoolExecutor(1, "plc-methods")

    def close(self) -> None:
        self._inspections.shutdown(cancel_futures=True)

    async def call(self, request: ua.CallMethodRequest, grant: Grant) -> ua.CallMethodResult:
        method = METHODS.get(own_path(request.MethodId))
        given = request.InputArguments or []
        if method is None or request.ObjectId != own_id(OBJECT):
            return _refused(Code.BadMethodInvalid)
        if grant.role < method.role:
            return _refused(Code.BadUserAccessDenied)
        if len(given) != len(method.inputs):
            few = len(given) < len(method.inputs)
            return _refused(Code.BadArgumentsMissing if few else Code.BadTooManyArguments)
        fitting = list(map(_fits, given, method.inputs.values()))
        if not all(fitting):
            codes = [ua.StatusCode(Code.Good if fits else Code.BadTypeMismatch) for fits in fitting]
            return ua.CallMethodResult(ua.StatusCode(Code.BadInvalidArgument), codes)
        is_command = "CommandStatus" in method.outputs
        outputs = await asyncio.get_running_loop().run_in_executor(
            self._driver.command_thread if is_command else self._inspections,
            self._run,
            method,
            [argument.Value for argument in given],
            grant.who,
        )
        return ua.CallMethodResult(
            OutputArguments=[
                ua.Variant(outputs[name], ua.VariantType(kind))
                for name, kind in method.outputs.items()
            ]
        )

    def _run(self, method: Method, inputs: list[Any], who: str) -> Mapping[str, Any]:
        commands = self._driver.commands
        match method.name, inputs:
            case "Teach", [result_id, name]:
                return {"CommandStatus": commands.teach(result_id, name or "", who)}
            case "TeachPlace", [result_id, name, place]:
                return {"CommandStatus": commands.teach(result_id, name or "", who, place or "")}
            case "Undo", [result_id]:
                return {"CommandStatus": commands.undo(result_id, who)}
            case "ResetCounters", []:
                return {"CommandStatus": commands.reset_counters(who)}
            case "ClassifyImage" | "InspectImage", [image, recipe]:
                recipe = recipe or self._station.line.recipe
                return _outputs(self._inspect_image(image or b"", recipe))
            case "Inspect", [serial]:
                return self._inspect_frame(serial or "")
            case "Classify", []:
                return self._inspect_frame("")
        raise NotImplementedError(method.name)

    def _inspect_frame(self, serial: str) -> dict[str, Any]:
        try:
            serial = clean_serial(serial)
        except UsageError:
            return _outputs(Inspection.failed(ErrorCode.BAD_SERIAL)) | {"Id": 0}
        result = self._station.line.inspect("method", serial=serial).result
        return _outputs(result) | {"Id": result.id}

    def _inspect_image(self, image: bytes, recipe: int) -> Inspection:
        try:
            return self._station.inspect(image, recipe).inspection
        except ImageError:
            return Inspection.failed(ErrorCode.IMAGE)
        except ModelError:
            return Inspection.failed(ErrorCode.MODEL)


def _outputs(inspection: Inspection) -> dict[str, Any]:
    tags = {path.removeprefix("Result."): one for path, one in outcome_tags(inspection).items()}
    return tags | {"PlaceClassIds": [place.class_id for place in inspection.by_place]}


def _fits(argument: ua.Variant, kind: Type) -> bool:
    """A whole number may come in any integer type: scripts seldom choose one."""
    if kind in _BITS:
        return type(argument.Value) is int and 0 <= argument.Value < 1 << _BITS[kind]
    return not argument.is_array and argument.VariantType == ua.VariantType(kind)


def _refused(code: int) -> ua.CallMethodResult:
    return ua.CallMethodResult(ua.StatusCode(code))

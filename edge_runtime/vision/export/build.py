"""From published weights to a sealed int8 model."""

import hashlib
import logging
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import safetensors.numpy
from numpy.typing import NDArray

from edge_runtime.errors import ModelError
from edge_runtime.vision.export.calibration import Ranges, decode_ranges
from edge_runtime.vision.export.dinov2 import read_constants, with_int8_matrices
from edge_runtime.vision.export.graph import write_model
from edge_runtime.vision.export.mobilenet import Layer, read_layers
from edge_runtime.vision.export.quantise import quantise
from edge_runtime.vision.export.transformer import write_embedder
from edge_runtime.vision.seal import seal
from edge_runtime.vision.spec import RANGES_FILE, ModelSpec, specs

_WEIGHTS = "model.safetensors"
_ANSWER_LIMIT_S = 30


def export(spec: ModelSpec, weights: Sequence[Path] = (), ranges: Ranges | None = None) -> bytes:
    """`weights` are for the model's own network, and then for the one beside it."""
    if spec.partner:
        constants = with_int8_matrices(read_constants(load_weights(spec, weights), spec))
        content = write_embedder(spec, constants, export(spec.partner, weights[1:]))
    else:
        layers = load_layers(spec, weights)
        numbers = quantise(spec, layers, ranges or decode_ranges(RANGES_FILE.read_bytes()))
        content = write_model(spec, layers, numbers)
    return seal(content, spec.space.name)


def load_layers(spec: ModelSpec, weights: Sequence[Path] = ()) -> list[Layer]:
    if spec.network != "mobilenet":
        raise ModelError(f"{spec.title} needs no calibration: it measures its ranges as it runs")
    return read_layers(load_weights(spec, weights), spec)


def load_weights(spec: ModelSpec, weights: Sequence[Path] = ()) -> dict[str, NDArray[Any]]:
    """The first of `weights` is the published file, or a folder that holds it. With none, it is
    downloaded."""
    if not weights:
        content = _download(spec)
        source = f"the download of {spec.repository}, in the Hugging Face cache,"
    else:
        path = weights[0] / _WEIGHTS if weights[0].is_dir() else weights[0]
        try:
            content, source = path.read_bytes(), str(path)
        except OSError as error:
            raise ModelError(f"the weights {path} cannot be read: {error.strerror}") from None
    if hashlib.sha256(content).hexdigest() != spec.sha256:
        raise ModelError(
            f"{source} is damaged, or is not {_WEIGHTS} of {spec.repository} at revision "
            f"{spec.revision}: its SHA-256 should be {spec.sha256}. "
            "Delete it and download it again"
        )
    return safetensors.numpy.load(content)


def _download(spec: ModelSpec) -> bytes:
    import huggingface_hub as hub

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    repository, revision = spec.repository, spec.revision
    cached = hub.try_to_load_from_cache(repository, _WEIGHTS, revision=revision)
    usual = Path(hub.constants.HF_HUB_CACHE)
    # A service has no home to cache in.
    writable = os.access(next(filter(os.path.exists, (usual, *usual.parents))), os.W_OK)
    try:
        if isinstance(cached, str):
            return Path(cached).read_bytes()
        # The download retries for half a minute. A box with no internet should say so at once.
        url = hub.hf_hub_url(repository, _WEIGHTS, revision=revision)
        hub.get_hf_file_metadata(url, timeout=_ANSWER_LIMIT_S)
        with tempfile.TemporaryDirectory() as scratch:
            cache = usual if writable else scratch
            path = hub.hf_hub_download(repository, _WEIGHTS, revision=revision, cache_dir=cache)
            return Path(path).read_bytes()
    except Exception as error:  # The hub's client raises its HTTP library's errors too.
        name = next(name for name, known in specs().items() if known.title == spec.title)
        raise ModelError(
            f"this box has no model {spec.title}, and its weights cannot be downloaded from "
            f"{repository} ({type(error).__name__}). On a machine with internet, run "
            f"`edge-runtime model export --name {name}`; bring {spec.file_name} here and run "
            f"`edge-runtime model import {spec.file_name}`"
        ) from error

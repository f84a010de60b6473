import hashlib
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download

from edge_runtime.errors import ModelError
from edge_runtime.memory.detail import decoded
from edge_runtime.memory.generic import generic_of
from edge_runtime.memory.learners import make_learner
from edge_runtime.settings.learner import LearnerSettings
from edge_runtime.settings.model import ModelSettings
from edge_runtime.vision.cpu import CpuEmbedder
from edge_runtime.vision.export.build import export, load_layers, load_weights
from edge_runtime.vision.export.dinov2 import read_constants, with_int8_matrices
from edge_runtime.vision.export.flatbuffer import Graph
from edge_runtime.vision.export.transformer import Transformer
from edge_runtime.vision.golden import check_golden, deviation, golden_image
from edge_runtime.vision.model import obtain
from edge_runtime.vision.patches import patch_size
from edge_runtime.vision.runtimes import Interpreted
from edge_runtime.vision.spec import specs
from tests.memory.made_up import adds, classes_of

SPEC = specs()["precise"]
IMAGE = golden_image(SPEC.input_size)


@pytest.fixture(scope="module")
def precise():
    return CpuEmbedder(obtain(ModelSettings(name="precise"), None), 1)


@pytest.fixture(scope="module")
def constants():
    return read_constants(load_weights(SPEC), SPEC)


def test_its_space_never_changes_and_has_its_statistics():
    assert SPEC.space.name == "dinov2-small-224:e04e4f9df341e3b1"
    assert generic_of(SPEC.space).mean.shape == (SPEC.space.size,)


def test_every_machine_builds_the_same_numbers(constants):
    digest = hashlib.sha256()
    for values, _ in with_int8_matrices(constants).values():
        digest.update(values.tobytes())
    assert digest.hexdigest()[:16] == "61a269f2336cfb22"


def test_the_float_graph_gives_pytorchs_golden_embedding(constants):
    net = Transformer.alone(constants, SPEC.input_size, SPEC.input_size)
    runtime = Interpreted(net.finish(net.embedding(SPEC.taps), None, "float"), threads=1)
    found = runtime.run((IMAGE[None] ^ 128).view(np.int8))[0].ravel() / SPEC.step + 128
    assert (
        np.abs(found.clip(0, 255) - np.frombuffer(SPEC.golden, np.uint8, len(found))).max() < 0.51
    )


def test_the_int8_build_is_well_within_the_golden_check(precise):
    assert deviation(SPEC.space, precise.embed(IMAGE), SPEC.golden) < 0.09


def test_it_ends_with_the_default_models_embedding_and_has_its_patches(precise, cpu):
    assert precise.embed(IMAGE).endswith(cpu.embed(IMAGE))
    fine, normed, coarse = decoded(precise.detail(IMAGE)).scales
    assert (fine, coarse) == decoded(cpu.detail(IMAGE)).scales
    assert [one.is_normed for one in (fine, normed, coarse)] == [False, True, False]


def test_it_is_built_from_given_weights_in_their_order(precise):
    weights = [
        Path(hf_hub_download(spec.repository, "model.safetensors", revision=spec.revision))
        for spec in (SPEC, SPEC.partner)
    ]
    assert export(SPEC, weights) == precise.model.path.read_bytes()
    with pytest.raises(ModelError, match=r"is not model.* of facebook/dinov2-small"):
        export(SPEC, weights[::-1])


@pytest.mark.parametrize("mistake", [lambda x: x[..., ::-1], lambda x: x // 2, lambda x: x ^ 128])
def test_the_golden_check_notices_wrong_handling_of_pixels(precise, mistake):
    with pytest.raises(ModelError, match="golden"):
        check_golden(precise.model, precise.embed(mistake(IMAGE)), SPEC.golden)


def test_dicla_sees_the_sign_of_its_bytes(precise):
    taught = classes_of(adds({"discs": [precise.embed(IMAGE)]}))
    answer = make_learner(LearnerSettings(method="dicla"), SPEC.space).fit(taught, 50).answer
    noise = np.random.default_rng(0).integers(256, size=IMAGE.shape, dtype=np.uint8)
    assert answer(precise.embed(IMAGE[::-1]), False).label == "discs"
    assert answer(precise.embed(noise), False).label is None


def test_it_is_not_calibrated():
    with pytest.raises(ModelError, match="needs no calibration"):
        load_layers(SPEC)


def test_the_built_file_gives_back_its_constants(precise, constants):
    found = Graph.read(precise.model.path.read_bytes()).constants()
    for name, (values, grid) in with_int8_matrices(constants).items():
        assert np.array_equal(found[name].values, values)
        assert grid is None or np.array_equal(found[name].grid.scale, grid.scale)


def test_the_patches_of_a_narrow_region_show_where_it_changed(precise):
    width, height = patch_size(precise.model, 0.05, aspect=4)
    assert 3 < width / height < 5
    plain = np.ascontiguousarray(golden_image(width)[:height])
    marked = plain.copy()
    marked[44:60, 204:220] = 255 - marked[44:60, 204:220]
    for before, after in zip(
        *(decoded(precise.detail(one)).scales for one in (plain, marked)), strict=True
    ):
        moved = np.linalg.norm(before.patches.astype(float) - after.patches, axis=1)
        row, column = divmod(moved.argmax(), before.columns)
        cell = width / before.columns, height * before.columns / len(moved)
        assert abs((column + 0.5) * cell[0] - 212) < cell[0]
        assert abs((row + 0.5) * cell[1] - 52) < cell[1]

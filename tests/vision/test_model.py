import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download

from edge_runtime.errors import ModelError
from edge_runtime.image_paths import find_images, read_image
from edge_runtime.settings.model import ModelSettings
from edge_runtime.vision.cpu import CpuEmbedder
from edge_runtime.vision.embedder import open_embedder
from edge_runtime.vision.export.build import export, load_layers
from edge_runtime.vision.export.calibration import decode_ranges
from edge_runtime.vision.export.graph import float_numbers, write_model
from edge_runtime.vision.golden import check_golden, golden_image
from edge_runtime.vision.images import prepare
from edge_runtime.vision.model import obtain, space_of
from edge_runtime.vision.runtimes import Interpreted
from edge_runtime.vision.spec import RANGES_FILE, built_in, specs
from tests.needs import real_images
from tests.vision.pictures import cosine, saved

SPEC = specs()["default"]


@pytest.fixture(scope="module")
def floating():
    layers = load_layers(SPEC)
    runtime = Interpreted(write_model(SPEC, layers, float_numbers(layers)), threads=1)
    return lambda pixels: runtime.run(pixels[None].astype(np.float32))[0].ravel()


@pytest.fixture
def command(tmp_path):
    """Runs `edge-runtime model` on a box with no internet and empty caches."""
    box = {"XDG_CACHE_HOME": tmp_path / "cache", "HF_HOME": tmp_path / "hub", "HF_HUB_OFFLINE": "1"}

    def run(*arguments):
        program = [sys.executable, "-c", "from edge_runtime.cli.main import main; main()", "model"]
        return subprocess.run(
            [*program, *arguments, "--data", tmp_path / "data"],
            env=os.environ | box,
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )

    return run


@pytest.fixture(scope="module")
def weights():
    return Path(hf_hub_download(SPEC.repository, "model.safetensors", revision=SPEC.revision))


def test_released_spaces_never_change():
    assert space_of(ModelSettings()).name == "mobilenet-v2-224:e39f798d08856ad0"
    assert space_of(ModelSettings(name="fast")).name == "mobilenet-v2-160:6904c8e353e21ebc"


def test_the_space_is_known_without_the_heavy_libraries():
    script = (
        "import sys; from edge_runtime.vision.model import *; space_of(ModelSettings());"
        "assert not {'numpy', 'cv2', 'ai_edge_litert'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_every_machine_builds_the_same_numbers():
    runtime = Interpreted(export(SPEC), threads=1)._interpreter
    digest = hashlib.sha256()
    for tensor in runtime.get_tensor_details():
        digest.update(tensor["quantization_parameters"]["scales"].tobytes())
        if tensor["name"].endswith((".kernel", ".bias")):
            digest.update(runtime.get_tensor(tensor["index"]).tobytes())
    assert digest.hexdigest()[:16] == "c19945c0aff96052"


def test_the_whole_model_is_int8_and_runs_in_xnnpack(model):
    runtime = Interpreted(model.path.read_bytes(), threads=1)._interpreter
    assert {tensor["dtype"] for tensor in runtime.get_tensor_details()} == {np.int8, np.int32}
    (part,) = (op for op in runtime._get_ops_details() if op["op_name"] == "DELEGATE")
    assert runtime.get_input_details()[0]["index"] in part["inputs"]
    assert list(part["outputs"]) == [runtime.get_output_details()[0]["index"]]


def test_the_float_graph_gives_pytorchs_golden_embedding(floating):
    found = np.clip(floating(golden_image(224)) / SPEC.step, 0, 255)
    assert np.abs(found - np.frombuffer(SPEC.golden, np.uint8)).max() < 0.51


@pytest.mark.parametrize("folder", ["drawn", "steel", "casting", "grocery"])
def test_int8_stays_close_to_float(folder, cpu, floating, parts):
    paths = list(find_images(parts if folder == "drawn" else real_images(f"{folder}/train")))
    squares = [prepare(read_image(p), 224, None).pixels for p in paths[:: len(paths) // 20]]
    assert np.mean([cosine(cpu.embed(s)[:1280], floating(s)[:1280]) for s in squares]) > 0.99


def test_threads_and_earlier_images_change_nothing(model, cpu):
    image = golden_image(224)
    other = open_embedder(model, ModelSettings(accelerator="CPU ", threads=1), threads=2)
    other.embed(255 - image)
    assert other.embed(image) == cpu.embed(image)
    assert other.accelerator == "cpu (XNNPACK, 2 threads)"


@pytest.mark.parametrize(
    "mistake", [lambda x: x[..., ::-1], lambda x: x[:, ::-1], lambda x: x // 2, lambda x: x ^ 128]
)
def test_the_golden_check_notices_wrong_handling_of_pixels(cpu, mistake):
    with pytest.raises(ModelError, match="golden"):
        check_golden(cpu.model, cpu.embed(mistake(golden_image(224))), SPEC.golden)


def test_the_fast_model_works_and_is_not_taken_for_the_default():
    fast = obtain(ModelSettings(name="fast"), None)
    assert len(CpuEmbedder(fast, 1).embed(golden_image(160))) == fast.space.size
    with pytest.raises(ModelError, match="not an 8-bit build"):
        CpuEmbedder(built_in(fast.path, SPEC), 1)


def test_the_data_folder_gets_one_copy_and_a_damaged_one_is_replaced(model, tmp_path, caplog):
    assert obtain(ModelSettings(), tmp_path / "absent").path == model.path
    copy = obtain(ModelSettings(), tmp_path).path
    assert list(tmp_path.iterdir()) == [copy.parent]
    inode, good = copy.stat().st_ino, copy.read_bytes()
    assert obtain(ModelSettings(), tmp_path).path.stat().st_ino == inode
    flipped = good[:99_999] + bytes([good[99_999] ^ 1]) + good[100_000:]
    for damaged in (flipped, good[:-500], b""):
        copy.write_bytes(damaged)
        assert obtain(ModelSettings(), tmp_path).path.read_bytes() == good
    assert caplog.text.count("is damaged") == 3


def test_first_use_builds_the_model_even_in_two_processes_at_once(tmp_path, weights):
    script = "from edge_runtime.vision.model import *; print(obtain(ModelSettings(), None).path)"
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "HF_HUB_CACHE": weights.parents[3]}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    both = [
        subprocess.Popen([sys.executable, "-c", script], env=environment, **pipes) for _ in "ab"
    ]
    printed, told = zip(*(process.communicate() for process in both), strict=True)
    (built,) = (tmp_path / "edge-runtime").iterdir()
    assert printed == (f"{built}\n",) * 2
    assert "Building" in "".join(told)
    assert built.read_bytes() == export(SPEC)


def test_a_box_with_no_internet_says_so_and_takes_an_exported_file(command, weights, tmp_path):
    refused = command("info")
    assert refused.returncode == 1
    assert "edge-runtime model import mobilenet-v2-224.tflite" in refused.stderr

    assert command("export", "--weights", weights.parent, "-o", "stick").returncode == 0
    good = (tmp_path / "stick" / SPEC.file_name).read_bytes()
    for name, content in {"cut": good[:-200], "rotten": good.replace(b"conv", b"cnov", 1)}.items():
        (tmp_path / name).write_bytes(content)
        failed = command("import", name)
        assert (failed.returncode, failed.stderr[: 7 + len(name)]) == (1, f"Error: {name}")
    assert not (tmp_path / "data").exists()

    assert command("import", f"stick/{SPEC.file_name}").returncode == 0
    told = command("info", "--json")
    assert json.loads(told.stdout)["file"] == str(tmp_path / "data/model" / SPEC.file_name)
    assert told.stderr == ""


def test_other_weights_are_refused(tmp_path):
    (tmp_path / "model.safetensors").write_bytes(b"something else")
    with pytest.raises(ModelError, match="SHA-256"):
        export(SPEC, [tmp_path])


def test_a_recalibrated_build_shares_the_space(command, weights, tmp_path, cpu):
    images = tmp_path / "images"
    images.mkdir()
    for turn in range(4):
        (images / f"{turn}.png").write_bytes(saved(np.rot90(golden_image(300), turn), "PNG"))
    (images / "notes.txt").write_text("no image")
    options = "--calibrate", images, "--save-ranges", "ranges.json", "-o", "mine.tflite"
    done = command("export", "--weights", weights, *options)
    assert (done.returncode, "notes.txt" in done.stderr) == (1, True)
    ours, shipped = (decode_ranges(f.read_bytes()) for f in (tmp_path / "ranges.json", RANGES_FILE))
    assert ours.keys() == shipped.keys()
    assert ours != shipped
    mine = obtain(ModelSettings(file=tmp_path / "mine.tflite"), None)
    assert mine.space == SPEC.space
    image = golden_image(224)[::-1]
    assert 0.98 < cosine(CpuEmbedder(mine, 1).embed(image), cpu.embed(image)) < 1

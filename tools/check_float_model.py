#!/usr/bin/env python3
"""Checks the float graph and the int8 build of each built-in model against PyTorch.

PyTorch is no dependency of the project, so run it in a scratch environment:

    python3 -m venv .peers/torch && .peers/torch/bin/pip install -e . timm transformers
    .peers/torch/bin/python tools/check_float_model.py FOLDER...
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import torch

from edge_runtime.image_paths import find_images, read_image
from edge_runtime.vision.cpu import checked_network
from edge_runtime.vision.export.build import export, load_layers, load_weights
from edge_runtime.vision.export.dinov2 import read_constants
from edge_runtime.vision.export.graph import float_numbers, write_model
from edge_runtime.vision.export.mobilenet import dither
from edge_runtime.vision.export.transformer import Transformer
from edge_runtime.vision.golden import golden_image
from edge_runtime.vision.images import prepare
from edge_runtime.vision.runtimes import Interpreted
from edge_runtime.vision.spec import built_in, specs

MAX_FLOAT_ERROR = 1e-3
MIN_INT8_COSINE = 0.99
# timm's activation is part of the batch norm that follows each convolution.
NORM_AFTER = {"conv_stem": "bn1", "conv_pw": "bn1", "conv_dw": "bn2", "conv_head": "bn2"}


def mobilenet(spec):
    """Shares only the taps' names and the dither with the project's own code."""
    import timm

    source = f"hf-hub:{spec.repository}@{spec.revision}"
    network = timm.create_model(source, pretrained=True).eval()
    mean, std = (torch.tensor(network.pretrained_cfg[key]) for key in ("mean", "std"))
    pooled = {}
    for tap in spec.taps:
        *block, layer = tap.name.split(".")
        network.get_submodule(".".join([*block, NORM_AFTER[layer]])).register_forward_hook(
            lambda _, __, out, name=tap.name: pooled.update({name: out.mean((0, 2, 3))})
        )

    @torch.no_grad()
    def embed(bgr):
        bgr = (bgr + dither(spec)).clip(0, 255)
        rgb = (torch.from_numpy(bgr[..., ::-1].copy()) / 255 - mean) / std
        network(rgb.permute(2, 0, 1)[None])
        return torch.cat([pooled[tap.name] for tap in spec.taps]).numpy()

    return embed


def dinov2(spec):
    """Shares only the taps' names with the project's own code."""
    import transformers

    network = transformers.Dinov2Model.from_pretrained(spec.repository, revision=spec.revision)
    mean, std = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])

    def unusual(cells):
        return torch.softmax(16 * (cells - cells.mean(0)).norm(dim=1).log(), 0) @ cells

    pools = {
        "class": lambda tokens: tokens[0],
        "unusual": lambda tokens: unusual(tokens[1:]),
        "spread": lambda tokens: 2 * tokens[1:].std(0, correction=0),
    }
    results = {}
    for number, block in enumerate(network.eval().encoder.layer, 1):
        block.register_forward_hook(lambda _, __, out, n=str(number): results.update({n: out[0]}))

    @torch.no_grad()
    def embed(bgr):
        rgb = (torch.from_numpy(bgr[..., ::-1].copy()) / 255 - mean) / std
        network(rgb.permute(2, 0, 1)[None])
        taps = [tap.name.split(".") for tap in spec.taps]
        normed = {n: torch.layer_norm(results[n], [384], eps=1e-6) for n, _ in taps}
        return torch.cat([pools[how](normed[n]) for n, how in taps]).numpy()

    return embed


def float_embedder(spec):
    if spec.network == "dinov2":
        constants = read_constants(load_weights(spec), spec)
        net = Transformer.alone(constants, spec.input_size, spec.input_size)
        runtime = Interpreted(net.finish(net.embedding(spec.taps), None, "float"), threads=1)
        return lambda pixels: runtime.run((pixels[None] ^ 128).view(np.int8))[0].ravel()
    layers = load_layers(spec)
    runtime = Interpreted(write_model(spec, layers, float_numbers(layers)), threads=1)
    return lambda pixels: runtime.run(pixels[None].astype(np.float32))[0].ravel()


def cosine(a, b):
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


def check(spec, folders, count, write_golden):
    reference = {"mobilenet": mobilenet, "dinov2": dinov2}[spec.network](spec)
    zero = spec.taps[0].zero
    golden = np.rint(reference(golden_image(spec.input_size)) / spec.step + zero).clip(0, 255)
    if write_golden:
        spec.golden_file.write_text(bytes(golden.astype(np.uint8)).hex("\n", -48) + "\n")
    passed = np.abs(golden - np.frombuffer(spec.golden, np.uint8, len(golden))).max() <= 1
    print(f"{spec.title}: the golden embedding {'matches' if passed else 'DIFFERS from'} PyTorch")

    floating = float_embedder(spec)
    integer = checked_network(built_in(Path(spec.file_name), spec), export(spec), threads=1)
    final = slice(spec.taps[0].channels)
    print("images  float error  int8 cosine: all taps  final tap  worst final  folder")
    for folder in folders:
        paths, rows = list(find_images(folder)), []
        for path in paths[:: max(1, len(paths) // count)][:count]:
            pixels = prepare(read_image(path), spec.input_size, None).pixels
            exact = reference(pixels)
            codes = np.frombuffer(integer(pixels), np.uint8, len(exact))  # Its own network's.
            rounded = (codes - float(zero)) * spec.step
            error = np.abs(exact - floating(pixels)).max()
            rows.append((error, cosine(exact, rounded), cosine(exact[final], rounded[final])))
        errors, whole, finals = np.array(rows).T
        print(
            f"{len(rows):6}  {errors.max():11.1e}  {whole.mean():21.4f}  {finals.mean():9.4f}"
            f"  {finals.min():11.4f}  {folder}"
        )
        passed &= errors.max() < MAX_FLOAT_ERROR and finals.mean() >= MIN_INT8_COSINE
    return passed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="*", type=Path, help="images that did not calibrate it")
    parser.add_argument("--images", type=int, default=100, help="how many from each folder")
    parser.add_argument("--write-golden", action="store_true", help="for a new spec")
    parser.add_argument("--model", choices=specs(), action="append", help="default: all")
    given = parser.parse_args()
    chosen = [specs()[name] for name in given.model or specs()]
    results = [check(spec, given.folders, given.images, given.write_golden) for spec in chosen]
    sys.exit(0 if all(results) else 1)

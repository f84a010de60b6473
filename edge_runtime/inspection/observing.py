"""From an image to its samples: decode it once, cut out each place, and embed each."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from edge_runtime.inspection.cutting import Cuts, cut_places, finest_regions
from edge_runtime.inspection.geometry import WHOLE
from edge_runtime.inspection.recipe import Place, Recipe
from edge_runtime.inspection.samples import Observation, Sample, file_sources, source_of
from edge_runtime.vision.embedder import Embedder
from edge_runtime.vision.images import Image, Prepared, decode_for, square_of
from edge_runtime.vision.patches import has_patches, patch_side, patch_size
from edge_runtime.vision.pixels import Pixels, halved, resize, to_bgr
from edge_runtime.vision.spec import Model


class Cutouts(NamedTuple):
    recipe: Recipe
    places: Sequence[Prepared]
    """In the order of the recipe's places. Empty where the part was missed."""
    cuts: Cuts
    for_patches: Sequence[Pixels | None]
    """Each place with its aspect kept. None where no detail is taken."""


def cut_out(image: Image, recipe: Recipe, model: Model, detailed: bool = True) -> Cutouts:
    """Unless it is `detailed`, the image can be named and taught, but not checked for defects."""
    size = model.input_size
    checked = [p for p in recipe.all_places if p.defects and detailed and has_patches(model)]
    regions = finest_regions(recipe, size)
    if checked:  # The frame as a whole must keep enough pixels for the place that needs most.
        side = max(patch_side(model, _share(place)) / _share(place) ** 0.5 for place in checked)
        regions.append((0, 0, size / side, size / side))
    frame = decode_for(image, size, regions)
    cuts = cut_places(frame, recipe)
    shape = recipe.locator or frame
    squares, for_patches = list[Prepared](), list[Pixels | None]()
    for cut in cuts.places:
        pixels, finer = cut.pixels, None
        if checked and cut.place.defects:
            width, height = _patch_size(cut.place, model, shape.width / shape.height)
            pixels = halved(pixels, max(width, size), max(height, size))
            finer = to_bgr(resize(pixels, width, height, smooth=False))
        squares.append(square_of(frame._replace(pixels=pixels), size, None))
        for_patches.append(finer)
    return Cutouts(recipe, squares, cuts, for_patches)


def _share(place: Place) -> float:
    _, _, width, height = place.region or WHOLE
    return width * height


def _patch_size(place: Place, model: Model, frame_aspect: float) -> tuple[int, int]:
    _, _, width, height = place.region or WHOLE
    return patch_size(model, width * height, frame_aspect * width / height)


def samples_of(cutouts: Cutouts, embedder: Embedder) -> Iterator[Sample]:
    """Each as soon as it is ready. They have no source: hashing can wait for the result."""
    jobs = []
    for cutout, pixels in zip(cutouts.places, cutouts.for_patches, strict=True):
        if pixels is not None:
            jobs.append(partial(embedder.detail, pixels))
        jobs.append(partial(embedder.embed, cutout.pixels))
    done = embedder.side_by_side.run(jobs)
    places = zip(cutouts.cuts.places, cutouts.places, cutouts.for_patches, strict=True)
    for cut, cutout, pixels in places:
        crop, outline = cut.place.view
        detail = None if pixels is None else next(done)
        yield Sample(
            source=b"",
            embedding=next(done),
            blank=cutout.blank,
            crop=crop,
            space=embedder.model.space.name,
            place=cut.place.taught_as,
            outline=outline,
            detail=detail,
            window=cut.window,
            outside=cut.outside,
        )


def observe(cutouts: Cutouts, embedder: Embedder) -> Observation:
    cuts = cutouts.cuts
    return Observation(tuple(samples_of(cutouts, embedder)), cuts.pose, cuts.missed)


def sources_of(image: Image, cutouts: Cutouts) -> list[bytes]:
    """A file is known by its bytes; a raw frame, more cheaply, by the network's input."""
    if isinstance(image, bytes):
        return file_sources(image, cutouts.recipe)
    pairs = zip(cutouts.cuts.places, cutouts.places, strict=True)
    return [source_of(cutout.pixels.data, cut.place.region) for cut, cutout in pairs]


def with_sources(observation: Observation, sources: Sequence[bytes]) -> Observation:
    pairs = zip(observation.samples, sources, strict=not observation.missed)
    return replace(observation, samples=tuple(replace(one, source=s) for one, s in pairs))

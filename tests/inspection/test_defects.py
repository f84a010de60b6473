"""The defect check, with the real model, on drawn plates of which only good ones are taught."""

import cv2
import numpy as np
import pytest
from msgspec.structs import replace

from edge_runtime.api import Sensor
from edge_runtime.inspection.results import Heat
from edge_runtime.memory import detail
from edge_runtime.station.teaching import detail_policy
from tests.inspection.scenes import bracket, scene
from tests.stations import teach

SPOT = (0.44, 0.42)
TAUGHT = 20


def plate(seed, mark=None, at=SPOT, light=1.0):
    rng = np.random.default_rng(seed)
    x, y, degrees = rng.normal((0.5, 0.5, 0), (0.004, 0.004, 1))
    frame = scene((bracket, x, y, degrees), zoom=2, seed=seed)
    if mark:
        x, y = round(at[0] * frame.shape[1]), round(at[1] * len(frame) - 50)
        cv2.line(frame, (x - 12, y - 5), (x + 12, y + 5), (190 - mark,) * 3, 2, cv2.LINE_AA)
    return encoded(cv2.convertScaleAbs(frame, alpha=light))


def encoded(frame):
    return cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, 95])[1].tobytes()


def decoded(image):
    return cv2.imdecode(np.frombuffer(image, np.uint8), cv2.IMREAD_COLOR)


@pytest.fixture(scope="module")
def good():
    return [plate(seed) for seed in range(TAUGHT + 8)]


@pytest.fixture(scope="module")
def sensor(tmp_path_factory, good):
    with Sensor(data=tmp_path_factory.mktemp("data")) as sensor:
        sensor.learn(good[:TAUGHT], "good")
        sensor.set_class("good", verdict="pass")
        yield sensor


def inspected(sensor, image):
    return sensor.station.inspect(image, 1).inspection


def reasons(sensor, images):
    return [inspected(sensor, image).reason.word for image in images]


def test_a_small_scratch_is_a_defect_with_a_spot_and_a_hot_patch(sensor, good):
    calm, scratched = (inspected(sensor, one) for one in (good[-1], plate(50, mark=90)))
    assert (calm.verdict.word, calm.label) == ("pass", "good")
    assert calm.deviation < 1 < scratched.deviation
    assert (scratched.verdict.word, scratched.reason.word) == ("fail", "defect")
    assert (scratched.label, scratched.nearest) == (None, "good")
    assert scratched.spot == pytest.approx((SPOT[0], SPOT[1] - 50 / 480), abs=0.03)
    cool, hot = (np.frombuffer(one.heat.cells, np.uint8) / Heat.LIMIT for one in (calm, scratched))
    assert np.median(cool) < 0.75
    assert 0 < (hot > 1).mean() < 0.1


def test_a_taught_picture_passes_at_any_strictness(sensor, good):
    sensor.station.recipes.change(1, "ada", strictness=100)
    taught, new = reasons(sensor, good[:TAUGHT]), reasons(sensor, good[TAUGHT:])
    sensor.station.recipes.change(1, "ada", strictness="default")
    assert taught == ["none"] * TAUGHT and new.count("none") < len(new) / 2


def test_drift_in_light_and_noise_are_no_defect(sensor, good):
    noise = np.random.default_rng(0).normal(0, 2, (480, 640, 3))
    noisy = encoded((decoded(good[-1]) + noise).clip(0, 255).astype(np.uint8))
    drifted = [plate(TAUGHT + 1, light=light) for light in (0.85, 1.15)]
    assert reasons(sensor, [*drifted, noisy]) == ["none"] * 3


def test_a_lost_lamp_a_covered_lens_and_lost_focus_are_named(sensor, good):
    frame = decoded(good[-1])
    faults = {
        "dark": cv2.convertScaleAbs(frame, alpha=0.4),
        "bright": cv2.convertScaleAbs(frame, alpha=1.5, beta=30),
        "colour": cv2.multiply(frame, (0.7, 1, 1.25, 0)),
        "blurred": cv2.GaussianBlur(frame, (0, 0), 5),
        "blank": np.full_like(frame, 9),
    }
    assert reasons(sensor, faults.values()) == list(faults)
    assert reasons(sensor, [np.full_like(frame, frame.mean(axis=(0, 1)))]) == ["blank"]


def test_a_scratch_on_a_plain_surface_is_a_defect_and_not_a_blank_frame(tmp_path):
    *plain, scratched = (scene(ground=(128, 128, 128), seed=seed) for seed in range(7))
    cv2.line(scratched, (300, 200), (330, 215), (90, 90, 90), 2)
    with Sensor(data=tmp_path) as sensor:
        sensor.learn(plain, "good")
        sensor.set_class("good", verdict="pass")
        assert reasons(sensor, [plain[0], scratched]) == ["none", "defect"]


@pytest.mark.parametrize("room", [100, TAUGHT], ids=["with room", "in a full class"])
def test_a_rejected_part_that_is_taught_as_good_passes_with_its_like(sensor, monkeypatch, room):
    monkeypatch.setattr(detail_policy, "MOST_DETAILED", room)
    monkeypatch.setattr(detail_policy, "MOST_CORRECTIONS", room // 2)
    stamped, like = (plate(seed, mark=90) for seed in (50, 51))
    before = [inspected(sensor, one) for one in (stamped, like)]
    assert [one.reason.word for one in before] == ["defect", "defect"]
    taught = sensor.learn([stamped], "good")
    assert reasons(sensor, [stamped, like]) == ["none", "none"]
    sensor.undo(batch=taught.batch)
    assert [inspected(sensor, one) for one in (stamped, like)] == before


def test_a_missed_defect_that_is_taught_as_bad_is_caught_with_its_like(sensor):
    faint = [plate(seed, 15, (0.36 + 0.03 * (seed - 60), SPOT[1])) for seed in range(60, 68)]
    others = [plate(seed) for seed in range(TAUGHT, TAUGHT + 24)]
    at_first = reasons(sensor, others)
    sensor.station.recipes.change(1, "ada", strictness=0)
    before = [inspected(sensor, one).deviation for one in faint]
    missed, *like = (faint[i] for i in np.argsort(before)[::-1] if before[i] <= 1)
    taught = sensor.learn([missed], "scratched")
    caught = [reason != "none" for reason in reasons(sensor, [missed, *like])]
    sensor.station.recipes.change(1, "ada", strictness="default")
    usual = reasons(sensor, others)
    sensor.undo(batch=taught.batch)
    assert caught[0] and sum(caught[1:]) >= max(2, len(like) / 2)
    assert usual == at_first and usual.count("none") >= 20


def test_the_order_of_teaching_does_not_matter_and_an_example_takes_under_40_kb(
    sensor, good, tmp_path
):
    with Sensor(data=tmp_path) as other:
        other.set_class("good", verdict="pass")
        for start in (1, 0):
            other.learn(good[start:TAUGHT:2][::-1], "good")
        assert inspected(other, good[-1]) == inspected(sensor, good[-1])
        assert other.status()["checksum"] == sensor.status()["checksum"]
        before = other.status()["store"]["bytes"]
        other.learn(good[TAUGHT:], "good")
        assert 30_000 < (other.status()["store"]["bytes"] - before) / len(good[TAUGHT:]) < 40_000


def test_examples_without_detail_are_judged_whole_until_they_are_taught_again(good, tmp_path):
    with Sensor(data=tmp_path) as sensor:
        samples = (sensor.sampler.observe(one, sensor.recipe())[0].samples[0] for one in good[:12])
        old = [("good", replace(one, detail=None)) for one in samples]
        sensor.station.teaching.teach("default", old, "ada")
        sensor.set_class("good", verdict="pass")
        [standing] = sensor.status()["passing"]
        assert "Teaching them again turns the check on" in standing["advice"][0]
        assert (sensor.classify(good[0]).verdict, sensor.classify(good[0]).spot) == ("pass", None)

        assert sensor.learn(good[:12], "good").learned == 12
        [standing] = sensor.status()["passing"]
        assert (standing["checks_defects"], standing["examples"], standing["wanted"]) == (1, 12, 38)
        assert sensor.classify(plate(50, mark=90)).reason == "defect"
        sensor.station.recipes.change(1, "ada", defects=False)
        assert sensor.classify(good[0]).spot is None


def test_detail_of_another_version_passes_nothing_until_it_is_taught_again(good, tmp_path):
    def outdated(image):
        sample = sensor.sampler.observe(image, sensor.recipe())[0].samples[0].thinned()
        return replace(sample, detail=replace(detail.decoded(sample.detail), version=1).encoded())

    with Sensor(data=tmp_path) as sensor:
        sensor.station.teaching.teach(
            "default", [("good", outdated(one)) for one in good[:8]], "ada"
        )
        sensor.set_class("good", verdict="pass")
        assert reasons(sensor, [good[0], plate(50, mark=90)]) == ["too_few"] * 2
        [problem] = sensor.status()["problems"]
        assert "Teach it again" in problem

        assert sensor.learn(good[:8], "good").learned == 8
        assert reasons(sensor, [good[0], plate(50, mark=90)]) == ["none", "defect"]
        assert sensor.status()["problems"] == []


def test_status_says_why_a_class_of_four_does_not_pass(tmp_path):
    with Sensor(data=tmp_path) as sensor:
        teach(sensor.station, "good", 4)
        sensor.set_class("good", verdict="pass")
        [problem] = sensor.status()["problems"]
        assert "4 examples" in problem and "until it has 5" in problem


def test_detail_is_kept_for_a_bounded_number_of_examples_and_classes(good, tmp_path, monkeypatch):
    monkeypatch.setattr(detail_policy, "MOST_DETAILED", 3)
    monkeypatch.setattr(detail_policy, "MOST_DETAILED_CLASSES", 1)
    with Sensor(data=tmp_path) as sensor:
        sensor.set_class("c", verdict="pass")
        for number, label in enumerate("abc"):
            sensor.learn(good[5 * number : 5 * number + 5], label)
        detailed = [add.label for add in sensor.station.teaching.adds("default") if add.detail]
    assert sorted(detailed) == list("aaaccc")


@pytest.mark.parametrize("size", [(640, 480), (1921, 1083), (2592, 1944), (4000, 300)])
def test_a_raw_frame_is_the_same_example_with_and_without_detail(sensor, good, size):
    frame = cv2.resize(decoded(good[0]), size)
    [checked], [plain] = (
        sensor.sampler.observe(frame, replace(sensor.recipe(), defects=defects))[0].samples
        for defects in (True, False)
    )
    assert checked.detail and replace(checked, detail=None) == plain


def test_a_long_narrow_region_keeps_its_aspect(sensor, good):
    recipe = replace(sensor.recipe(), region=(0, 0.4, 1, 0.2))
    observation, _ = sensor.sampler.observe(good[0], recipe)
    finest = detail.decoded(observation.samples[0].detail).scales[0]
    assert finest.columns**2 / len(finest.patches) == pytest.approx(640 / 96, rel=0.2)


def test_detail_of_another_version_or_malformed_is_not_used(sensor, good):
    content = sensor.sampler.observe(good[0], sensor.recipe())[0].samples[0].detail
    whole = detail.decoded(content)
    cut = replace(whole, scales=(replace(whole.scales[0], content=b"123"),))
    for wrong in (
        content[:-1],
        replace(whole, version=whole.version + 1).encoded(),
        cut.encoded(),
        b"\x01",
    ):
        assert detail.decoded(wrong) is None

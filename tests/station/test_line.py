import queue
import threading
from contextlib import closing

import pytest

from edge_runtime.cameras.camera import Frame
from edge_runtime.cameras.drawing import draw
from edge_runtime.errors import CameraError, EdgeRuntimeError, UsageError
from edge_runtime.inspection.recipe import Recipe
from edge_runtime.inspection.results import ErrorCode, Verdict
from edge_runtime.settings.camera import CameraSettings
from edge_runtime.settings.schema import Settings
from edge_runtime.settings.trace import TraceSettings
from edge_runtime.station.line.request import Request
from edge_runtime.station.production.recent import TEACHABLE
from edge_runtime.station.station import Station
from edge_runtime.station.teaching.selection import Selection
from tests.boxes import until

NUT = Frame(draw("nut", 0))


class ScriptedCamera:
    simulated, fault = True, None

    def __init__(self):
        self.next = lambda: NUT

    def grab(self, after, deadline):
        return self.next()

    def close(self):
        pass


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.setattr("edge_runtime.cameras.sources.open_camera", lambda _: ScriptedCamera())

    def start(log_mb=0, **camera):
        camera = CameraSettings(**{"deadline_ms": 20_000} | camera)
        station = Station(
            Settings(data=tmp_path, camera=camera, trace=TraceSettings(log_mb=log_mb))
        )
        station.start_line()
        until(lambda: station.line.state().ready)
        return closing(station)

    return start


def make_nuts_pass(station):
    result = until(lambda: (part := station.line.inspect("page")).samples and part.result)
    taught = station.teach_results([result.id], "nut", "ada")
    recipe = station.recipes.choose()
    more = [station.sampler().observe(draw("nut", n), recipe)[0].samples[0] for n in range(1, 5)]
    station.teaching.teach(recipe.product, [("nut", one) for one in more], "ada", taught.batch)
    station.recipes.set_class("nut", "ada", verdict="pass")
    return taught


def lost():
    raise CameraError("unplugged")


@pytest.mark.parametrize(
    ("grab", "code"),
    [
        (lost, ErrorCode.CAMERA),
        (lambda: Frame(b"junk"), ErrorCode.IMAGE),
        (lambda: 1 / 0, ErrorCode.INTERNAL),
    ],
)
def test_a_fault_gives_error_and_the_line_goes_on(start, grab, code):
    with start() as station:
        make_nuts_pass(station)
        station.line.camera.next = grab
        result = station.line.inspect("plc").result
        assert (result.verdict, result.error) == (Verdict.ERROR, code)
        with pytest.raises(UsageError, match="cannot be taught"):
            station.teach_results([result.id], "nut", "ada")
        station.line.camera.next = lambda: NUT
        assert station.line.inspect("plc").result.verdict == Verdict.PASS


def test_a_hang_gives_one_error_and_its_late_pass_is_dropped(start):
    with start(deadline_ms=500) as station:
        make_nuts_pass(station)
        line, results, release = station.line, queue.SimpleQueue(), threading.Event()
        line.camera.next = lambda: release.wait() and NUT
        line.submit(Request("plc", 1, on_result=results.put))
        assert results.get(timeout=30).error == ErrorCode.DEADLINE
        until(lambda: not line.state().alive)
        assert not line.state().ready
        release.set()
        until(lambda: line.inspect("page").result.verdict == Verdict.PASS)
        assert results.empty()


def test_in_continuous_mode_a_lost_camera_replaces_the_pass(start):
    with start(trigger="continuous", interval_ms=10) as station:
        make_nuts_pass(station)
        until(lambda: station.production.recent.newest()[0].result.verdict == Verdict.PASS)
        station.line.camera.next = lost
        until(lambda: station.production.recent.newest()[0].result.error == ErrorCode.CAMERA)


def test_only_a_verdict_that_rejects_can_be_forced(start):
    with start() as station:
        make_nuts_pass(station)
        with pytest.raises(UsageError):
            station.inspecting.force(Verdict.PASS, 1, "ada")
        station.inspecting.force(Verdict.FAIL, 2, "ada")
        verdicts = [station.line.inspect("plc").result.verdict for _ in range(3)]
        assert verdicts == [Verdict.FAIL, Verdict.FAIL, Verdict.PASS]


def test_results_expire_and_their_ids_are_not_used_again(start):
    with start() as station:
        ids = [station.line.inspect("plc").result.id for _ in range(TEACHABLE + 1)]
        with pytest.raises(EdgeRuntimeError, match="not among the last 256"):
            station.teach_results(ids[:1], "nut", "ada")
        assert station.teach_results(ids[1:2], "nut", "ada").learned == 1
    with start() as station:
        assert station.line.inspect("plc").result.id > max(ids)


def test_undo_lists_the_logged_parts_that_passed_meanwhile(start):
    def run(station, part_id):
        results = queue.SimpleQueue()
        station.line.submit(Request("plc", 1, part_id=part_id, on_result=results.put))
        assert station.line.part(results.get(timeout=30).id).result.verdict == Verdict.PASS

    with start(log_mb=1) as station:
        make_nuts_pass(station)
        run(station, 1)
        station.line.camera.next = lambda: Frame(draw("gear", 0))
        wrong = station.teach_results([station.line.inspect("capture").result.id], "nut", "ada")
        run(station, 2)
    with start(log_mb=1) as station:
        run(station, 3)
        passed = station.undoing.undo(Selection(batch=wrong.batch), "ada").passed
        assert [result.part_id for result in passed] == [3, 2]
        assert [result.recipe for result in station.trace.find(1)] == [1]


def test_bulk_work_leaves_a_busy_line_a_core(start, monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0, 1, 2})

    def workers(sampler):
        outcomes = sampler.observe_all(enumerate([NUT.image] * 64), Recipe(1, "default"))
        next(outcomes)
        with closing(outcomes):
            return sum(thread.name.startswith("sampler") for thread in threading.enumerate())

    with start() as station:
        assert not station.inspecting.line_is_busy()
        station.line.inspect("page")
        assert station.inspecting.line_is_busy()
        assert 1 <= workers(station.sampler()) <= 2


def test_recent_parts_keep_only_the_detail_that_teaching_would(start):
    with start() as station:
        seen = station.line.inspect("plc")
        station.line.inspect("plc")  # The listeners' thread is then done with the first.
        [kept], [whole] = station.line.part(seen.result.id).samples, seen.samples
        assert kept == whole.thinned()
        assert len(kept.detail) < 40_000 < len(whole.detail) / 3

from edge_runtime.vision.spec import specs
from tests.boxes import until
from tests.fleet.linked import status

PRECISE = specs()["precise"]


def test_a_box_without_the_model_keeps_its_records_and_runs_them_once_it_has_it(
    make_box, broker, parts, tmp_path, monkeypatch
):
    a, b = (make_box(name, mqtt=broker.table()) for name in "ab")
    a.run("recipe", "set", 2, "--product", "gears", "--model", "precise")
    a.run("learn", parts / "new", "--recipe", 2)
    b.run("learn", parts / "test")
    a.start()
    for name in ("XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE"):
        monkeypatch.setenv(name, str(tmp_path / "empty"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    b.start()
    until(lambda: status(a)["digest"] == status(b)["digest"], "equal digests")
    assert status(b)["representations"] == 27
    assert "does not have the model precise" in " ".join(status(b)["problems"])
    assert status(b)["line"]["ready"]

    choose = "recipe", "set", 2, "--product", "gears", "--model", "precise"
    assert "model import" in b.run(*choose, expect=1).stderr
    assert len(b.json("recipe", "list")) == 1
    b.run("model", "import", a.data / "model" / PRECISE.file_name)
    b.run(*choose)
    assert b.classify(parts / "new" / "gear" / "000.jpg", "--recipe", 2)[0]["label"] == "gear"

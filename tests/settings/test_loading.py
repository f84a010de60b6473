import re
import subprocess
import sys

import pytest

from edge_runtime.errors import UsageError
from edge_runtime.settings.describe import commented_file
from edge_runtime.settings.loading import load_settings

CLEAN = """data = "here"
[learner]
method = "dicla"
[camera]
source = "replay:parts"
deadline_ms = 250
[mqtt]
fleet = "plant-a"
"""


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "config.toml").write_bytes(text.encode(encoding))
        return load_settings(tmp_path / "config.toml")

    return load


def test_relative_paths_are_relative_to_the_file(load, tmp_path):
    settings = load(CLEAN)
    assert settings.data == tmp_path / "here"
    assert settings.camera.source == f"replay:{tmp_path / 'parts'}"
    assert settings.mqtt.key_file == tmp_path / "fleet.key"


@pytest.mark.parametrize(
    "typed",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("[camera]", "[ Camera ]").replace("deadline_ms", "  Deadline-MS"),
        CLEAN.replace('"dicla"', '" DICLA "').replace('"plant-a"', '"plant-a "'),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(load, typed):
    assert load(typed) == load(CLEAN)


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("[camera]\ndeadline = 5", "'camera.deadline'; the nearest is 'camera.deadline_ms'"),
        ("[camra]", "the nearest is 'camera'"),
        ("threads = 2", "the nearest is 'model.threads'"),
        ('file = "x"', "unknown key 'file'"),
        ('[camera]\ndeadline_ms = "5"', "camera.deadline_ms: Expected `int`, got `str`"),
        ("[camera]\ndeadline_ms = 0", "camera.deadline_ms: Expected `int` >= 1"),
        ('[learner]\nmethod = "lda"', "learner.method must be 'dicla' or 'discriminant'"),
        ("[camera]\nsource = simulator", "cannot read source"),
        ('data = "a"\nData = "b"', "data is set twice"),
    ],
)
def test_a_mistake_is_named_with_its_key(load, typed, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        load(typed)


def test_choices_in_a_list_may_have_any_case_too(load):
    assert load('[pictures]\nverdicts = ["Fail", " UNKNOWN"]').pictures.verdicts == (
        "fail",
        "unknown",
    )
    with pytest.raises(UsageError, match=r"pictures\.verdicts must be .*'fail'.*, not 'bad'"):
        load('[pictures]\nverdicts = ["bad"]')


def test_a_syntax_error_does_not_show_a_password(load):
    with pytest.raises(UsageError) as raised:
        load("[camera]\nsource = rtsp://admin:hunter2@127.0.0.1/")
    assert "hunter2" not in str(raised.value)


def test_utf16_is_refused_by_name(load):
    with pytest.raises(UsageError, match="save it as UTF-8"):
        load(CLEAN, "utf-16")


def test_the_commented_file_changes_nothing_even_with_its_defaults_switched_on(load):
    switched_on = re.sub(r'^#(\[|\w+ = (?!""))', r"\1", commented_file(), flags=re.M)
    assert "\ndeadline_ms = 1000" in switched_on
    controller = 'controller = "192.168.0.10"'  # It has no default.
    switched_on = switched_on.replace('#controller = ""', controller)
    assert load(switched_on) == load(f"[mqtt]\n[modbus]\n[logix]\n{controller}")
    assert load(commented_file()) == load("")


def test_the_types_survive_a_garbage_collection():
    """msgspec 0.23 crashes on a union of a constrained type and a fixed-length tuple."""
    code = "import gc, edge_runtime.settings.describe as d; d.keys(); gc.collect()"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

import shutil
from contextlib import ExitStack, closing

import pytest

from edge_runtime.station.access.identity import own_identity
from tests.plc.peers import Cpppo
from tests.plc.rig import HeldCamera, Rig


@pytest.fixture(scope="session")
def server_keys(tmp_path_factory):
    """Making an RSA key would be much of each rig's start."""
    return own_identity(tmp_path_factory.mktemp("server"), "opcua").path.parent


@pytest.fixture
def start(make_box, monkeypatch, server_keys):
    """Starts a `Rig`. Keywords are tables of the settings file."""
    monkeypatch.setattr("edge_runtime.cameras.sources.open_camera", lambda _: HeldCamera())

    def start(**tables):
        box = make_box(**tables)
        shutil.copytree(server_keys, box.data / "keys", dirs_exist_ok=True)
        return stack.enter_context(Rig()).start(box)

    with ExitStack() as stack:
        yield start


@pytest.fixture
def rig(start):
    return start(opcua={"anonymous_role": "teach"})


@pytest.fixture(scope="session")
def _cpppo():
    with closing(Cpppo()) as controller:
        yield controller


@pytest.fixture
def cpppo(_cpppo):
    _cpppo.clear()
    return _cpppo

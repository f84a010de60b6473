"""The broker set-up that the manual gives, TLS, and what is said when either is wrong."""

import datetime
import ipaddress
import json
import re
import subprocess
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from edge_runtime.daemon.running import running
from edge_runtime.errors import EdgeRuntimeError
from edge_runtime.fleet import local_broker as local
from edge_runtime.fleet import report
from edge_runtime.fleet.probe import try_broker
from edge_runtime.settings.loading import parse_settings
from tests.boxes import until
from tests.brokers import OPEN, Mosquitto
from tests.fleet.linked import fleet_of, in_step, linked, mqtt, onlooker
from tests.needs import free_port, program
from tests.stations import teach

MANUAL = (Path(__file__).parents[2] / "docs" / "fleet.md").read_text()
PASSWORD = "s3cret @#/"


def certify(folder, name, issuer=None):
    """Writes NAME.crt and NAME.key. With no issuer it is an authority."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    signer_name, signer = issuer or (subject, key)
    day = datetime.timedelta(1)
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    signs = issuer is None
    certificate = (
        x509.CertificateBuilder(signer_name, subject, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.BasicConstraints(signs, None), True)
        .add_extension(x509.KeyUsage(True, *[False] * 4, signs, *[False] * 3), True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), False
        )
        .add_extension(loopback, False)
        .sign(signer, hashes.SHA256())
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    (folder / f"{name}.crt").write_bytes(certificate.public_bytes(pem))
    (folder / f"{name}.key").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    )
    return subject, key


def from_manual(file):
    return re.search(rf"```\w*\n(# {file}\n.*?)```", MANUAL, re.S)[1]


def plant_broker(folder, more=""):
    """As the manual has it, but on loopback, and with its files in `folder`."""
    (folder / "certs").mkdir(parents=True)
    authority = certify(folder / "certs", "ca")
    for name in ("broker", "line-1"):
        certify(folder / "certs", name, authority)
    (folder / "acl").write_text(from_manual("/etc/mosquitto/acl"))
    (folder / "passwd").touch()
    for user in ("line-1", "line-2", "scada"):
        command = [program("mosquitto_passwd"), "-b", folder / "passwd", user, PASSWORD]
        subprocess.run(command, check=True, capture_output=True)
    config = from_manual("/etc/mosquitto/conf.d/edge-runtime.conf")
    assert "listener 8883\n" in config
    config = config.replace("listener 8883\n", "") + more
    return Mosquitto(folder, config.replace("/etc/mosquitto", str(folder)))


def table(broker, user="line-1", **changes):
    secure = {
        "url": broker.url.replace("mqtt:", "mqtts:"),
        "username": user,
        "password": PASSWORD,
        "ca_file": str(broker.folder / "certs" / "ca.crt"),
    }
    return broker.table(**secure | changes)


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    with plant_broker(tmp_path_factory.mktemp("plant")) as broker:
        yield broker


def test_boxes_sync_under_the_manuals_rules(plant, tmp_path):
    with linked(tmp_path / "a", table(plant)) as a:
        teach(a, "good", 200)
        with linked(tmp_path / "b", table(plant, "line-2")) as b:
            in_step(a, b)
            assert b.health.status().classes == {"good": 200}
            assert PASSWORD not in json.dumps(b.health.status().as_json())
    assert "passes the fleet's messages" in try_broker(mqtt(table(plant)))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"password": "wrong"}, "refused this box"),
        ({"username": "", "password": ""}, "refused this box"),
        ({"username": "scada"}, "read and write edge-runtime/plant-a/#"),
        ({"fleet": "plant-b"}, "read and write edge-runtime/plant-b/#"),
        ({"ca_file": None}, "certificate is not trusted"),
        ({"ca_file": "absent.crt"}, "cannot read mqtt.ca_file"),
        ({"cert_file": __file__}, "must be PEM"),
    ],
)
def test_what_is_wrong_is_said(plant, changes, cause):
    with pytest.raises(EdgeRuntimeError, match=cause):
        try_broker(mqtt(table(plant, **changes)), timeout_s=0.5)


def test_a_wrong_scheme_or_port_is_said(plant, broker):
    for wrong, cause in (
        (plant.table(), "wants mqtts://"),
        (broker.table(url=broker.url.replace("mqtt:", "mqtts:")), "speaks TLS"),
        (broker.table(url=f"mqtt://127.0.0.1:{free_port()}"), "check that it runs"),
    ):
        with pytest.raises(EdgeRuntimeError, match=cause):
            try_broker(mqtt(wrong))


def test_status_shows_access_rules_that_silence_a_box(plant, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "_ECHO_S", 0.5)
    with linked(tmp_path / "a", table(plant, "scada")) as a:
        until(lambda: "access rules" in "".join(a.health.status().problems))


def test_a_size_limit_is_said(tmp_path):
    with (
        Mosquitto(tmp_path, f"{OPEN}\nmax_packet_size 65536") as broker,
        pytest.raises(EdgeRuntimeError, match="size limit"),
    ):
        try_broker(mqtt(broker.table()))


def test_client_certificates(tmp_path):
    with plant_broker(tmp_path, from_manual("client certificates")) as broker:
        anonymous = table(broker, "", password="")
        files = tmp_path / "certs" / "line-1"
        own = {"cert_file": f"{files}.crt", "cert_key_file": f"{files}.key"}
        assert try_broker(mqtt(anonymous | own))
        with pytest.raises(EdgeRuntimeError, match="cert"):
            try_broker(mqtt(anonymous))


def test_results_and_health_reach_scada(make_box, broker):
    box = make_box("line-1", mqtt=broker.table(scada_topic="scada/line-1"))

    def last(topic):
        payloads = [payload for name, payload in heard if name == f"scada/line-1/{topic}"]
        return json.loads(payloads[-1]) if payloads else {}

    with onlooker(broker, "scada/#") as (_, heard):
        with running(box.settings) as station:
            until(lambda: last("health").get("ready"))
            result = station.line.inspect("method").result
            until(lambda: last("result"))
        assert last("result").items() >= {"box": "line-1", "id": result.id}.items()
        assert (last("result")["verdict"], last("result")["simulated"]) == ("unknown", True)
        until(lambda: last("health")["online"] is False)


@pytest.mark.parametrize("embedded", [False, True])
def test_the_local_broker(tmp_path, monkeypatch, broker, embedded):
    if embedded:
        monkeypatch.setattr(local.shutil, "which", lambda *_, **__: None)
    with (
        local.local_broker(tmp_path / "local") as url,
        linked(tmp_path / "a", broker.table(url=url)) as a,
    ):
        teach(a, "good", 100)
        with linked(tmp_path / "b", broker.table(url=url)) as b:
            in_step(a, b)
            teach(b, "dent")
            in_step(a, b)
            assert not any(fleet_of(a)["dropped"].values())
    assert (tmp_path / "local" / "mosquitto.conf").exists() is not embedded


@pytest.mark.parametrize(
    "line",
    [
        'url = "http://user:hunter2@127.0.0.1"',
        'url = "mqtt://user:hunter2/@127.0.0.1"',
        'url = "mqtt://user:hunter2@127.0.0.1:99999"',
        'url = "127.0.0.1:1883"',
        'url = "mqtt://a..b"',
        'password = "hunter2"',
        'ca_file = "ca.crt"',
        'scada_topic = "plant/#"',
    ],
)
def test_bad_settings_are_refused_without_showing_a_password(line):
    with pytest.raises(ValueError, match="mqtt") as raised:
        parse_settings(f"[mqtt]\n{line}", Path("config.toml"))
    assert "hunter2" not in str(raised.value)


def test_credentials_in_the_url():
    broker = mqtt({"url": "MQTTS://line-1:a%40b@[::1]/"}).broker
    assert (broker.username, broker.password, f"{broker}") == (
        "line-1",
        "a@b",
        "mqtts://[::1]:8883",
    )

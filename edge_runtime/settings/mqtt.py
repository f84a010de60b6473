"""The `[mqtt]` table."""

import re
from pathlib import Path
from typing import Annotated, Literal, NamedTuple
from urllib.parse import unquote, urlsplit

from msgspec import Meta

from edge_runtime.settings.addresses import is_loopback, with_port
from edge_runtime.settings.section import Section

_PORTS = {"mqtt": 1883, "mqtts": 8883}


class Broker(NamedTuple):
    tls: bool
    host: str
    port: int
    username: str
    password: str

    def __repr__(self) -> str:
        """The URL, without the credentials."""
        return f"{'mqtts' if self.tls else 'mqtt'}://{with_port(self.host, self.port)}"


class MqttSettings(Section, frozen=True, kw_only=True):
    url: Annotated[
        str, Meta(description="The broker: `mqtt://HOST:1883`, or `mqtts://HOST:8883` for TLS.")
    ] = "mqtt://127.0.0.1:1883"
    fleet: Annotated[
        str,
        Meta(
            min_length=1,
            max_length=64,
            description="Boxes with the same fleet name and key share one memory.",
        ),
    ] = "default"
    key_file: Annotated[
        Path,
        Meta(description="Holds the fleet's key. `edge-runtime fleet key` prints a new one."),
    ] = Path("fleet.key")
    sync: Annotated[
        bool | None,
        Meta(
            description="Whether to share one memory with the fleet. Default: true, unless "
            "`scada_topic` is set and the box has neither a fleet's name nor its key."
        ),
    ] = None
    accept: Annotated[
        Literal["auto", "review"],
        Meta(
            description="With `review`, peers' changes are stored and relayed, but take effect "
            "only after `edge-runtime fleet accept`."
        ),
    ] = "auto"
    username: Annotated[str, Meta(description="This box's user on the broker.")] = ""
    password: Annotated[str, Meta(description="That user's password.")] = ""
    allow_clear_password: Annotated[
        bool,
        Meta(
            description="Send the password over `mqtt://` to another machine, where anyone on "
            "the network can read it."
        ),
    ] = False
    ca_file: Annotated[
        Path | None,
        Meta(
            description="The authority that signed the broker's certificate, as PEM. "
            "Default: those that the system trusts."
        ),
    ] = None
    cert_file: Annotated[
        Path | None, Meta(description="This box's client certificate, as PEM.")
    ] = None
    cert_key_file: Annotated[
        Path | None,
        Meta(description="That certificate's private key, unless it is in `cert_file`."),
    ] = None
    scada_topic: Annotated[
        str,
        Meta(
            max_length=200,
            description="Where set, results and health go out as plain JSON, under this topic's "
            "`/result` and `/health`.",
        ),
    ] = ""

    def __post_init__(self) -> None:
        broker = self.broker
        if not broker.tls and (self.ca_file or self.cert_file):
            raise ValueError("certificates are set, so url must start with mqtts://")
        if self.cert_key_file and not self.cert_file:
            raise ValueError("cert_key_file is set, but cert_file is not")
        if broker.password and not broker.username:
            raise ValueError("password is set, but username is not")
        if re.search(r"^\$|[+#]", self.scada_topic) or not self.scada_topic.isprintable():
            raise ValueError("scada_topic cannot start with $, or hold +, # or control characters")

    @property
    def would_expose_password(self) -> bool:
        broker = self.broker
        is_safe = broker.tls or is_loopback(broker.host) or self.allow_clear_password
        return bool(broker.password) and not is_safe

    @property
    def syncs(self) -> bool:
        if self.sync is not None:
            return self.sync
        is_named = (self.fleet, self.key_file.name) != ("default", "fleet.key")
        return is_named or not self.scada_topic or self.key_file.exists()

    @property
    def broker(self) -> Broker:
        try:
            url = urlsplit(self.url)
            host, port = url.hostname or "", _PORTS[url.scheme] if url.port is None else url.port
            rest = url.path.strip("/") or url.query or url.fragment
            if url.scheme not in _PORTS or rest or not port or not re.fullmatch(r"[\w.:%-]+", host):
                raise ValueError
            host.encode("idna")
        except (KeyError, ValueError):
            # The URL is not repeated: it may hold a password.
            raise ValueError(
                "url must be like mqtt://192.168.0.10:1883 or mqtts://broker.example:8883; "
                "credentials go in username and password"
            ) from None
        username = self.username or unquote(url.username or "")
        password = self.password or unquote(url.password or "")
        return Broker(url.scheme == "mqtts", host, port, username, password)

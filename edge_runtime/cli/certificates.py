"""`plc pending`, `trusted`, `trust`, `untrust` and `certificate`."""

from pathlib import Path
from typing import Any

import click
import msgspec

from edge_runtime.cli import common
from edge_runtime.errors import UsageError
from edge_runtime.settings.schema import Settings
from edge_runtime.station.access.certificates import Certificates, ClientCertificate, describe
from edge_runtime.station.access.users import ROLE_NAMES, Role
from edge_runtime.text import moment

_ROLE_WORDS = {ROLE_NAMES[word]: word for word in ("read", "trigger", "teach")}
_LARGEST_CERTIFICATE = 100_000


@click.command()
@common.json_option
@common.with_settings
def pending(settings: Settings, as_json: bool) -> None:
    """List the certificates that were refused."""
    _list(Certificates(settings.data).pending(), "No certificate was refused.", as_json)


@click.command()
@common.json_option
@common.with_settings
def trusted(settings: Settings, as_json: bool) -> None:
    """List the certificates that are admitted."""
    _list(Certificates(settings.data).trusted(), "No certificate is trusted.", as_json)


def _list(certificates: list[ClientCertificate], otherwise: str, as_json: bool) -> None:
    if as_json:
        common.print_json([_fields(one) for one in certificates])
        return
    rows = [
        (one.fingerprint[:16], one.thumbprint, _fields(one)["role"], one.address or None,
         moment(one.when), one.name)
        for one in certificates
    ]  # fmt: skip
    head = ("Fingerprint", "SHA-1 thumbprint", "Role", "From", "Since", "Calls itself")
    click.echo(common.table(head, rows) if rows else otherwise)


def _fields(certificate: ClientCertificate) -> dict[str, Any]:
    role = certificate.role and _ROLE_WORDS[min(certificate.role, Role.OPERATOR)]
    return msgspec.structs.asdict(certificate) | {"role": role}


@click.command()
@click.argument("certificate")
@click.option(
    "--role",
    type=click.Choice(list(_ROLE_WORDS.values()), case_sensitive=False),
    default="trigger",
    show_default=True,
)
@common.json_option
@common.with_settings
def trust(settings: Settings, certificate: str, role: str, as_json: bool) -> None:
    """Admit a client, or change its role. It takes effect at once.

    CERTIFICATE is the start of a fingerprint from `plc pending`, or a DER or PEM file.
    """
    known, path = Certificates(settings.data), Path(certificate)
    if path.is_file():
        with path.open("rb") as file:
            described = describe(file.read(_LARGEST_CERTIFICATE))
        one = known.admit(described, ROLE_NAMES[role], common.who())
    elif path.suffix:
        raise UsageError(f"there is no file {path}")
    else:
        one = known.trust(certificate, ROLE_NAMES[role], common.who())
    if as_json:
        common.print_json(_fields(one))
    else:
        common.say(f"{one.name} ({one.fingerprint[:16]}) may now {role}.")


@click.command()
@click.argument("fingerprint")
@common.with_settings
def untrust(settings: Settings, fingerprint: str) -> None:
    """Forget a trusted or pending certificate. Its sessions end within about a second."""
    one = Certificates(settings.data).untrust(fingerprint)
    common.say(f"{one.name} ({one.fingerprint[:16]}) is not trusted.")


@click.command()
@click.option("--out", type=Path, metavar="FILE", help="Write it as DER, for the PLC's project.")
@click.option("--renew", is_flag=True, help="Replace it if it lacks an address of this box.")
@common.json_option
@common.with_settings
def certificate(settings: Settings, out: Path | None, renew: bool, as_json: bool) -> None:
    """Show the box's own certificate. A renewed one is used from the daemon's next start."""
    from edge_runtime.station.access.identity import own_identity

    identity = own_identity(settings.data, "opcua", [settings.opcua.address()[0]], renew)
    one = describe(identity.der)
    if out:
        out.write_bytes(identity.der)
    facts = {"fingerprint": one.fingerprint, "thumbprint": one.thumbprint, "uri": identity.uri}
    if as_json:
        common.print_json(facts | {"hosts": identity.hosts})
    else:
        for name, value in (facts | {"hosts": ", ".join(identity.hosts)}).items():
            common.say(f"{name.title():13}{value}")

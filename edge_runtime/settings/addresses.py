"""Addresses, ports and lists of networks, as settings give them."""

from collections.abc import Iterable
from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit


def host_and_port(key: str, text: str, port: int) -> tuple[str, int]:
    """`port` stands in for one that is left out. A port alone means loopback."""
    text = text.strip()
    text = f"127.0.0.1:{text}" if text.isdecimal() else text
    with suppress(ValueError):
        url = urlsplit(text if "//" in text else f"//{text}")
        if url.hostname and url.port != 0 and not url.path.strip("/") and " " not in url.hostname:
            url.hostname.encode("idna")
            return url.hostname, url.port or port
    raise ValueError(f"{key} must look like 192.168.0.20 or 192.168.0.20:{port}, not {text!r}")


def with_port(host: str, port: int) -> str:
    """As in a URL, where an IPv6 address goes in brackets."""
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return host == "localhost" or ip_address(host).is_loopback
    return False


def check_networks(key: str, networks: Iterable[str]) -> None:
    for network in networks:
        try:
            ip_network(network.strip(), strict=False)
        except ValueError:
            raise ValueError(
                f"{key}: {network!r} is not an address such as 192.168.0.10 "
                "or a network such as 192.168.0.0/24"
            ) from None


def is_listed(address: str, networks: Iterable[str]) -> bool:
    return any(ip_address(address) in ip_network(one.strip(), strict=False) for one in networks)

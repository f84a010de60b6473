"""Sessions: made, activated, moved to a new connection, timed out and closed."""

import secrets
import time
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from asyncua import ua
from cryptography.exceptions import InvalidSignature

from edge_runtime.plc.driver import Driver, Grant
from edge_runtime.plc.handshake import Client
from edge_runtime.plc.opcua import limits
from edge_runtime.plc.opcua.access import Access
from edge_runtime.plc.opcua.asyncua_internals import ContinuationPoints
from edge_runtime.plc.opcua.connection import OpcuaConnection, ServiceRequest
from edge_runtime.plc.opcua.refusal import Code, Refusal
from edge_runtime.plc.opcua.subscriptions import Subscriptions
from edge_runtime.plc.tags import Value
from edge_runtime.station.access.users import Role, User

_LONGEST_NAME = 80

ValueReader = Callable[[Mapping[str, Value], Mapping[str, float], ua.NodeId, int], ua.DataValue]
"""Takes a session's tags and its `written`, then a node and an attribute."""


def _secret() -> bytes:
    return secrets.token_bytes(32)


@dataclass(eq=False, slots=True)
class OpcuaSession:
    name: str
    address: str
    certificate: bytes | None
    connection: OpcuaConnection | None
    """None once it is lost. The same client may then resume the session on a new one."""
    timeout_s: float
    heard: float
    client: Client
    subscriptions: Subscriptions
    written: dict[str, float]
    """When it last changed each of its own `Control` tags."""
    is_active: bool = False
    user: User | None = None
    grant: Grant = field(default=Grant(Role.VIEWER, ""))
    token: bytes = field(default_factory=_secret)
    nonce: bytes = field(default_factory=_secret)
    browsing: ContinuationPoints = field(default_factory=ContinuationPoints)


class SessionTable:
    def __init__(
        self, driver: Driver, access: Access, read: ValueReader, spawn: Callable[[Any], object]
    ) -> None:
        self.by_token: dict[bytes, OpcuaSession] = {}
        self._driver = driver
        self._access = access
        self._read = read
        self._spawn = spawn
        self._settings = driver.station.settings.opcua
        self.max_message_bytes = self._settings.max_message_mb * 2**20

    def of(self, request: ServiceRequest, active: bool = True) -> OpcuaSession:
        session = self.by_token.get(request.token)
        if session is None or session.connection is not request.connection:
            raise Refusal(Code.BadSessionIdInvalid)
        if session.is_active:
            session.heard = time.monotonic()
            if session.grant.role >= Role.TRIGGER:  # Reading must not keep a lost right alive.
                session.client.heard = session.heard
        elif active:
            raise Refusal(Code.BadSessionNotActivated)
        return session

    def create(
        self, request: ServiceRequest, asked: ua.CreateSessionParameters
    ) -> ua.CreateSessionResult:
        connection, now = request.connection, time.monotonic()
        self._access.check(connection)
        self._make_room(connection.address, now)
        client = self._driver.join(
            f"the OPC UA client at {connection.address}", self._settings.silence_ms
        )
        written: dict[str, float] = {}
        timeout_ms = limits.clamp(asked.RequestedSessionTimeout, *limits.SESSION_TIMEOUT_MS)
        session = OpcuaSession(
            name=ascii(asked.SessionName or "")[1:-1][:_LONGEST_NAME],
            address=connection.address,
            certificate=connection.certificate,
            connection=connection,
            timeout_s=timeout_ms / 1000,
            heard=now,
            client=client,
            subscriptions=Subscriptions(
                lambda: self._driver.view(client),
                lambda tags, node, attribute: self._read(tags, written, node, attribute),
            ),
            written=written,
        )
        self.by_token[session.token] = session
        return ua.CreateSessionResult(
            SessionId=ua.NodeId(uuid.uuid4(), 1),
            AuthenticationToken=ua.NodeId(session.token),
            RevisedSessionTimeout=timeout_ms,
            ServerNonce=session.nonce,
            ServerSignature=connection.channel.prove_server(asked.ClientNonce or b""),
            MaxRequestMessageSize=self.max_message_bytes,
        )

    async def activate(
        self, request: ServiceRequest, asked: ua.ActivateSessionParameters
    ) -> ua.ActivateSessionResult:
        connection = request.connection
        session = self.by_token.get(request.token)
        if session is None or not _may_carry(connection, session):
            raise Refusal(Code.BadSessionIdInvalid)
        try:
            connection.channel.verify_client(session.nonce, asked.ClientSignature.Signature or b"")
        except InvalidSignature:
            raise Refusal(Code.BadApplicationSignatureInvalid) from None
        user = await self._access.sign_in(connection, asked.UserIdentityToken, session.nonce)
        grant = self._access.grant(connection.address, connection.certificate, user)
        if session.token not in self.by_token or connection.is_closed:
            raise Refusal(Code.BadSessionIdInvalid)
        if grant is None:
            raise Refusal(Code.BadUserAccessDenied)
        if session.connection is not connection:
            session.subscriptions.dismiss(Code.BadSecureChannelClosed)
        session.connection, session.address = connection, connection.address
        session.user, session.nonce, session.is_active = user, _secret(), True
        self._apply_grant(session, grant)
        self.of(request)
        return ua.ActivateSessionResult(ServerNonce=session.nonce)

    def close(self, session: OpcuaSession) -> None:
        del self.by_token[session.token]
        session.subscriptions.dismiss(Code.BadSessionClosed)
        self._driver.handshake.leave(session.client)
        if session.subscriptions.publisher.ids:
            self._spawn(session.subscriptions.close())

    def detach(self, connection: OpcuaConnection) -> None:
        for session in self.by_token.values():
            if session.connection is connection:
                session.connection = None
                session.subscriptions.dismiss(Code.BadSecureChannelClosed)
                self._driver.handshake.leave(session.client)

    def expire(self, now: float) -> None:
        """Closes sessions that timed out or lost their right to be here."""
        for session in list(self.by_token.values()):
            grant = self._access.grant(session.address, session.certificate, session.user)
            timeout_s = session.timeout_s if session.is_active else limits.SESSIONLESS_S
            if grant is None or now - session.heard > timeout_s:
                self.close(session)
            elif session.is_active and session.connection:
                self._apply_grant(session, grant)
                session.connection.used = now

    def _apply_grant(self, session: OpcuaSession, grant: Grant) -> None:
        session.grant = grant
        if grant.role < Role.TRIGGER:
            self._driver.handshake.leave(session.client)
        elif session.connection:
            session.connection.allowed_bytes = self.max_message_bytes

    def _make_room(self, address: str, now: float) -> None:
        """Neither a PLC's old sessions nor clients that only read may lock it out.

        The first `max_sessions` keep their places while they live. Those who come after share the
        reserved places, and make way for each other until one client owns the trigger.
        """
        sessions, most = list(self.by_token.values()), self._settings.max_sessions
        if len(sessions) < most + limits.RESERVED_SESSIONS:
            return
        spare = [
            one
            for one in sessions
            if not (one.is_active and one.connection) or now - one.heard > limits.SPARE_AFTER_S
        ]
        if spare:
            self.close(min(spare, key=lambda one: (one.connection is not None, one.heard)))
        elif self._driver.owner_name():
            reason = "all sessions are in use; raise opcua.max_sessions"
            self._access.refusals.add(f"refused the OPC UA client at {address}: {reason}")
            raise Refusal(Code.BadTooManySessions)
        else:
            self.close(min(sessions[most:], key=lambda one: one.grant.role >= Role.TRIGGER))


def _may_carry(connection: OpcuaConnection, session: OpcuaSession) -> bool:
    if connection is session.connection:
        return True
    is_same_client = connection.certificate == session.certificate and bool(
        session.certificate or connection.address == session.address
    )
    return session.is_active and is_same_client

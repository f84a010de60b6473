"""All that the server takes from asyncua beyond its public `ua` types.

None of it is documented, so any release may change it. That is why asyncua's version is bounded,
and why no other module imports from these places.
"""

import secrets
from collections.abc import Awaitable, Callable, Iterable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple, Protocol

from asyncua import ua
from asyncua.common.connection import SecureConnection, TransportLimits
from asyncua.common.utils import Buffer, ServiceError
from asyncua.crypto import security_policies, uacrypto
from asyncua.server import address_space, browse_continuation, index_range, subscription_service
from asyncua.ua import ua_binary

from edge_runtime.plc.opcua import limits
from edge_runtime.plc.opcua.refusal import Code, Refusal
from edge_runtime.station.access.identity import Identity

_MOST_FIELDS = 20_000
_DEFINITIONS = Path(address_space.__file__).with_name("standard_address_space")
ua_binary.MAX_RESHAPE_ELEMENTS = limits.OPERATIONS  # An array of nulls takes no bytes to send.

Basic256Sha256 = security_policies.SecurityPolicyBasic256Sha256
NO_SECURITY_URI: str = security_policies.SecurityPolicyNone.URI
ContinuationPoints = browse_continuation.BrowseContinuationPoints
decrypt_rsa_oaep = uacrypto.decrypt_rsa_oaep
read_index_range = index_range.read_index_range
encode: Callable[[Any], bytes] = ua_binary.struct_to_binary
encode_string: Callable[[str], bytes] = ua_binary.Primitives.String.pack


class _BoundedBuffer(Buffer):  # type: ignore[misc]
    """Bounds the work of decoding, which neither a length field nor the message's size does."""

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._spend: Callable[[], int] = iter(range(_MOST_FIELDS, -1, -1)).__next__

    def read(self, size: int) -> bytes:
        if size < 0 or not self._spend():
            raise Refusal(Code.BadEncodingLimitsExceeded)
        return bytes(super().read(size))

    def copy(self, size: int = -1) -> "_BoundedBuffer":
        inner = _BoundedBuffer(bytes(super().copy(size).read(len(self) if size == -1 else size)))
        inner._spend = self._spend
        return inner


def decode(kind: type, encoded: bytes) -> Any:
    return ua_binary.struct_from_binary(kind, _BoundedBuffer(encoded))


def decode_head(message: bytes) -> tuple[int, ua.RequestHeader, bytes]:
    """A request's service number, its header, and its parameters, which stay encoded."""
    body = _BoundedBuffer(message)
    service = ua_binary.nodeid_from_binary(body).Identifier
    header = ua_binary.struct_from_binary(ua.RequestHeader, body)
    return service, header, message[len(message) - len(body) :]


def status_of(error: Exception) -> int | None:
    """The status code that an error carries, if it was raised to refuse a request."""
    return error.code if isinstance(error, Refusal | ServiceError | ua.UaStatusCodeError) else None


class ChannelMessage(NamedTuple):
    request_id: int
    body: bytes


class SecureChannel:
    """The transport layer of one connection: chunks, signatures and encryption. No I/O."""

    def __init__(self, identity: Identity, max_message_bytes: int) -> None:
        most_chunks = max_message_bytes // (limits.SMALLEST_CHUNK_BYTES // 2)
        self._limits = TransportLimits(
            limits.CHUNK_BYTES, limits.CHUNK_BYTES, most_chunks, max_message_bytes
        )
        self._inner = SecureConnection(security_policies.SecurityPolicyNone(), self._limits)
        mode = ua.MessageSecurityMode.SignAndEncrypt
        offered = Basic256Sha256, mode, identity.certificate, identity.key
        self._inner.set_policy_factories([security_policies.SecurityPolicyFactory(*offered)])

    @property
    def is_open(self) -> bool:
        return bool(self._inner.is_open())

    @property
    def largest_chunk(self) -> int:
        return int(self._limits.max_recv_buffer)

    @property
    def certificate(self) -> bytes | None:
        """The client's, where the channel is encrypted."""
        return self._inner.security_policy.peer_certificate or None

    def receive_hello(self, chunk: bytes) -> bytes:
        """Gives the answer."""
        hello = self._receive(chunk)
        if min(hello.ReceiveBufferSize, hello.SendBufferSize) < limits.SMALLEST_CHUNK_BYTES:
            reason = f"buffers must hold {limits.SMALLEST_CHUNK_BYTES} bytes"
            raise Refusal(Code.BadTcpNotEnoughResources, reason)
        # These two bound responses, but asyncua would apply them to requests.
        hello.MaxMessageSize = hello.MaxChunkCount = 0
        answer = self._limits.create_acknowledge_and_set_limits(hello)
        return bytes(ua_binary.uatcp_to_binary(ua.MessageType.Acknowledge, answer))

    def receive(self, chunk: bytes) -> ChannelMessage | None:
        """None until a message's last chunk."""
        message = self._receive(chunk)
        return message and ChannelMessage(message.request_id(), bytes(message.body()))

    def _receive(self, chunk: bytes) -> Any:
        body = Buffer(chunk)
        return self._inner.receive_from_header_and_body(ua_binary.header_from_binary(body), body)

    def open(self, request: ua.OpenSecureChannelRequest, request_id: int) -> bytes:
        """Opens or renews the channel, and gives the answer."""
        asked, policy = request.Parameters, self._inner.security_policy
        if asked.SecurityMode != policy.Mode:
            raise Refusal(Code.BadSecurityModeRejected, "use SignAndEncrypt")
        if self.certificate and len(asked.ClientNonce or b"") != policy.secure_channel_nonce_length:
            raise Refusal(Code.BadNonceInvalid)
        numbers = SimpleNamespace(get_new_channel_id=lambda: 1 + secrets.randbelow(2**32 - 1))
        response = ua.OpenSecureChannelResponse(Parameters=self._inner.open(asked, numbers))
        response.ResponseHeader.RequestHandle = request.RequestHeader.RequestHandle
        kind = ua.MessageType.SecureOpen
        return bytes(self._inner.message_to_binary(encode(response), kind, request_id))

    def wrap(self, message: bytes, request_id: int) -> bytes:
        return bytes(self._inner.message_to_binary(message, request_id=request_id))

    def wrap_error(self, refusal: Refusal) -> bytes:
        error = ua.ErrorMessage(ua.StatusCode(refusal.code), str(refusal))
        return bytes(ua_binary.uatcp_to_binary(ua.MessageType.Error, error))

    def prove_server(self, client_nonce: bytes) -> ua.SignatureData:
        policy = self._inner.security_policy
        proof = policy.asymmetric_cryptography.signature((self.certificate or b"") + client_nonce)
        return ua.SignatureData(policy.AsymmetricSignatureURI or None, proof or None)

    def verify_client(self, server_nonce: bytes, signature: bytes) -> None:
        """Raises cryptography's InvalidSignature."""
        policy = self._inner.security_policy
        signed = (policy.host_certificate or b"") + server_nonce
        policy.asymmetric_cryptography.verify(signed, signature)


class NodeTree:
    """The nodes that clients browse."""

    def __init__(self, nodes: Iterable[ua.AddNodesItem], more: list[ua.AddReferencesItem]) -> None:
        self._space = address_space.AddressSpace()
        self._views = address_space.ViewService(self._space)
        editor = address_space.NodeManagementService(self._space)
        if left := list(editor.try_add_nodes(list(nodes), check=False)):
            raise AssertionError(f"asyncua's standard nodes have changed: {left[0]}")
        editor.add_references(more)

    def __contains__(self, node: ua.NodeId) -> bool:
        return node in self._space

    def compute(self, node: ua.NodeId, value: Callable[[], ua.Variant]) -> None:
        """Gives the node a value that is made at each read."""
        self._space.set_attribute_value_callback(
            node, ua.AttributeIds.Value, lambda *_: ua.DataValue(value())
        )

    def read(self, node: ua.NodeId, attribute: int) -> ua.DataValue:
        return self._space.read_attribute_value(node, attribute)

    def browse(self, asked: ua.BrowseParameters) -> list[ua.BrowseResult]:
        return list(self._views.browse(asked))

    def follow(self, path: ua.BrowsePath) -> ua.BrowsePathResult:
        return self._views.translate_browsepaths_to_nodeids([path])[0]


def first_standard_nodes() -> list[ua.AddNodesItem]:
    """The start of OPC UA's own namespace, which has the basic types and the Server object."""
    items: list[ua.AddNodesItem] = []
    for part in (1, 2):
        # Importing it would run its package, which loads all 25 parts and keeps 10 MB.
        file = _DEFINITIONS / f"standard_address_space_services_{part}.py"
        module = ModuleType(file.stem)
        SourceFileLoader(file.stem, str(file)).exec_module(module)
        create = vars(module).pop(f"create_standard_address_space_Services_{part}")
        create(SimpleNamespace(add_nodes=items.extend))
    return items


Report = Callable[[int, ua.DataValue], Awaitable[None]]
"""Takes a watch's handle and its new value."""


class Watchable(Protocol):
    def read(self, node: ua.NodeId, attribute: int) -> ua.DataValue: ...

    def watch(self, node: ua.NodeId, attribute: int, to: Report) -> tuple[ua.StatusCode, int]: ...

    def unwatch(self, handle: int) -> None: ...


class SessionSubscriptions(subscription_service.SubscriptionService):  # type: ignore[misc]
    """One session's subscriptions. Its inherited methods have the names of OPC UA's services."""

    def __init__(self, source: Watchable) -> None:
        # In place of asyncua's address space, in which all sessions would see the same values.
        space = SimpleNamespace(
            read_attribute_value=source.read,
            add_datachange_callback=source.watch,
            delete_datachange_callback=source.unwatch,
        )
        bounds = SimpleNamespace(
            max_subscriptions=limits.SUBSCRIPTIONS,
            max_monitored_item_queue_size=limits.QUEUE_SIZE,
            max_unacked_messages_per_subscription=20,
            max_lifetime_count=3 * limits.KEEP_ALIVE_COUNT,
            max_keep_alive_count=limits.KEEP_ALIVE_COUNT,
        )
        super().__init__(space, bounds)

    @property
    def ids(self) -> list[int]:
        return list(self.subscriptions)

    async def create(
        self,
        number: int,
        asked: ua.CreateSubscriptionParameters,
        take_request: Callable[[int], Any],
        answer: Callable[[ua.PublishResult, Any], Awaitable[None]],
    ) -> ua.CreateSubscriptionResult:
        """`take_request` gives a queued Publish request or None, and `answer` gets it back."""
        self._sub_id_counter = number - 1
        return await self.create_subscription(asked, answer, ua.NodeId(), take_request)

    async def publish_late(self, number: int, request: object) -> bool:
        """Whether the subscription used the request."""
        late = self.subscriptions.get(number)
        return bool(late and await late.publish_results(request))

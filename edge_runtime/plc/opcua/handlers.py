"""The services besides Read and Write. Any other is unsupported."""

from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import urlsplit

from asyncua import ua

from edge_runtime.plc.opcua import limits
from edge_runtime.plc.opcua.asyncua_internals import NO_SECURITY_URI, Basic256Sha256, NodeTree
from edge_runtime.plc.opcua.calls import Calls
from edge_runtime.plc.opcua.connection import ServiceRequest
from edge_runtime.plc.opcua.refusal import Code, counted
from edge_runtime.plc.opcua.sessions import SessionTable
from edge_runtime.plc.opcua.standard_nodes import PRODUCT
from edge_runtime.plc.opcua.subscriptions import Subscriptions, bound_items
from edge_runtime.plc.tags import NAMESPACE
from edge_runtime.settings.addresses import with_port
from edge_runtime.settings.schema import Settings
from edge_runtime.station.access.identity import Identity

Handler = Callable[[ServiceRequest, Any], Awaitable[Any]]
"""Takes the request's parameters; gives the response, or None to answer later."""

_BINARY_TCP = "http://opcfoundation.org/UA-Profile/Transport/uatcp-uasc-uabinary"


class Handlers:
    def __init__(
        self,
        settings: Settings,
        identity: Identity,
        nodes: NodeTree,
        sessions: SessionTable,
        calls: Calls,
    ) -> None:
        self._settings = settings
        self._uri, self._certificate = identity.uri, identity.der
        self._nodes = nodes
        self._sessions = sessions
        self._calls = calls

    def table(self) -> dict[int, tuple[type, Handler]]:
        """By the number of the request's encoding."""
        handlers: dict[Any, Handler] = {
            ua.FindServersRequest: self.find_servers,
            ua.GetEndpointsRequest: self.get_endpoints,
            ua.CreateSessionRequest: self.create_session,
            ua.ActivateSessionRequest: self.activate_session,
            ua.CloseSessionRequest: self.close_session,
            ua.BrowseRequest: self.browse,
            ua.BrowseNextRequest: self.browse_next,
            ua.TranslateBrowsePathsToNodeIdsRequest: self.translate_browse_paths_to_node_ids,
            ua.RegisterNodesRequest: self.register_nodes,
            ua.UnregisterNodesRequest: self.unregister_nodes,
            ua.CallRequest: self.call,
            ua.CreateSubscriptionRequest: self.create_subscription,
            ua.ModifySubscriptionRequest: self.modify_subscription,
            ua.SetPublishingModeRequest: self.set_publishing_mode,
            ua.DeleteSubscriptionsRequest: self.delete_subscriptions,
            ua.TransferSubscriptionsRequest: self.transfer_subscriptions,
            ua.PublishRequest: self.publish,
            ua.RepublishRequest: self.republish,
            ua.CreateMonitoredItemsRequest: self.create_monitored_items,
            ua.ModifyMonitoredItemsRequest: self.modify_monitored_items,
            ua.SetMonitoringModeRequest: self.set_monitoring_mode,
            ua.DeleteMonitoredItemsRequest: self.delete_monitored_items,
        }
        return {kind().TypeId.Identifier: (kind, handler) for kind, handler in handlers.items()}

    async def find_servers(self, request: ServiceRequest, asked: Any) -> Any:
        endpoint = self._endpoints(request, asked.Parameters.EndpointUrl)[0]
        return ua.FindServersResponse(Servers=[endpoint.Server])

    async def get_endpoints(self, request: ServiceRequest, asked: Any) -> Any:
        endpoints = self._endpoints(request, asked.Parameters.EndpointUrl)
        return ua.GetEndpointsResponse(Endpoints=endpoints)

    async def create_session(self, request: ServiceRequest, asked: Any) -> Any:
        result = self._sessions.create(request, asked.Parameters)
        result.ServerCertificate = self._certificate
        result.ServerEndpoints = self._endpoints(request, asked.Parameters.EndpointUrl)
        return ua.CreateSessionResponse(Parameters=result)

    async def activate_session(self, request: ServiceRequest, asked: Any) -> Any:
        result = await self._sessions.activate(request, asked.Parameters)
        return ua.ActivateSessionResponse(Parameters=result)

    async def close_session(self, request: ServiceRequest, asked: Any) -> Any:
        self._sessions.close(self._sessions.of(request, active=False))
        return ua.CloseSessionResponse()

    async def browse(self, request: ServiceRequest, asked: Any) -> Any:
        browsing, asked = self._sessions.of(request).browsing, asked.Parameters
        counted(asked.NodesToBrowse, limits.BROWSED_NODES)
        page = asked.RequestedMaxReferencesPerNode
        pages = [browsing.first_page(result, page) for result in self._nodes.browse(asked)]
        return ua.BrowseResponse(Results=pages)

    async def browse_next(self, request: ServiceRequest, asked: Any) -> Any:
        browsing, asked = self._sessions.of(request).browsing, asked.Parameters
        points = counted(asked.ContinuationPoints, limits.BROWSED_NODES)
        pages = [browsing.next_page(point, asked.ReleaseContinuationPoints) for point in points]
        return ua.BrowseNextResponse(Parameters=ua.BrowseNextResult(Results=pages))

    async def translate_browse_paths_to_node_ids(self, request: ServiceRequest, asked: Any) -> Any:
        self._sessions.of(request)
        nothing = ua.BrowsePathResult(ua.StatusCode(Code.BadNothingToDo))
        results = [
            self._nodes.follow(path) if path.RelativePath.Elements else nothing
            for path in counted(asked.Parameters.BrowsePaths)
        ]
        return ua.TranslateBrowsePathsToNodeIdsResponse(Results=results)

    async def register_nodes(self, request: ServiceRequest, asked: Any) -> Any:
        self._sessions.of(request)
        nodes = counted(asked.Parameters.NodesToRegister)
        return ua.RegisterNodesResponse(Parameters=ua.RegisterNodesResult(nodes))

    async def unregister_nodes(self, request: ServiceRequest, asked: Any) -> Any:
        self._sessions.of(request)
        return ua.UnregisterNodesResponse()

    async def call(self, request: ServiceRequest, asked: Any) -> Any:
        session = self._sessions.of(request)
        methods = counted(asked.Parameters.MethodsToCall)
        return ua.CallResponse(
            Results=[await self._calls.call(method, session.grant) for method in methods]
        )

    async def create_subscription(self, request: ServiceRequest, asked: Any) -> Any:
        result = await self._subscriptions(request).create(asked.Parameters)
        return ua.CreateSubscriptionResponse(Parameters=result)

    async def modify_subscription(self, request: ServiceRequest, asked: Any) -> Any:
        result = self._subscriptions(request).modify(asked.Parameters)
        return ua.ModifySubscriptionResponse(Parameters=result)

    async def set_publishing_mode(self, request: ServiceRequest, asked: Any) -> Any:
        results = await self._subscriptions(request).publisher.set_publishing_mode(asked.Parameters)
        return ua.SetPublishingModeResponse(Parameters=ua.SetPublishingModeResult(results))

    async def delete_subscriptions(self, request: ServiceRequest, asked: Any) -> Any:
        numbers = counted(asked.Parameters.SubscriptionIds)
        results = await self._subscriptions(request).delete(numbers)
        return ua.DeleteSubscriptionsResponse(Results=results)

    async def transfer_subscriptions(self, request: ServiceRequest, asked: Any) -> Any:
        """A subscription ends with its session, so there is never one to take over."""
        self._sessions.of(request)
        gone = ua.TransferResult(ua.StatusCode(Code.BadSubscriptionIdInvalid))
        results = [gone] * len(counted(asked.Parameters.SubscriptionIds))
        return ua.TransferSubscriptionsResponse(Parameters=ua.TransferSubscriptionsResult(results))

    async def publish(self, request: ServiceRequest, asked: Any) -> None:
        acknowledgements = asked.Parameters.SubscriptionAcknowledgements
        await self._subscriptions(request).publish(request, acknowledgements)

    async def republish(self, request: ServiceRequest, asked: Any) -> Any:
        message = self._subscriptions(request).publisher.republish(asked.Parameters)
        return ua.RepublishResponse(NotificationMessage=message)

    async def create_monitored_items(self, request: ServiceRequest, asked: Any) -> Any:
        publisher = self._subscriptions(request).publisher
        bound_items(counted(asked.Parameters.ItemsToCreate, limits.MONITORED_ITEMS))
        results = await publisher.create_monitored_items(asked.Parameters)
        return ua.CreateMonitoredItemsResponse(Results=results)

    async def modify_monitored_items(self, request: ServiceRequest, asked: Any) -> Any:
        publisher = self._subscriptions(request).publisher
        bound_items(counted(asked.Parameters.ItemsToModify, limits.MONITORED_ITEMS))
        results = publisher.modify_monitored_items(asked.Parameters)
        return ua.ModifyMonitoredItemsResponse(Results=results)

    async def set_monitoring_mode(self, request: ServiceRequest, asked: Any) -> Any:
        results = await self._subscriptions(request).publisher.set_monitoring_mode(asked.Parameters)
        return ua.SetMonitoringModeResponse(Parameters=ua.SetMonitoringModeResult(results))

    async def delete_monitored_items(self, request: ServiceRequest, asked: Any) -> Any:
        results = self._subscriptions(request).publisher.delete_monitored_items(asked.Parameters)
        return ua.DeleteMonitoredItemsResponse(Results=results)

    def _subscriptions(self, request: ServiceRequest) -> Subscriptions:
        return self._sessions.of(request).subscriptions

    def _endpoints(
        self, request: ServiceRequest, asked_url: str | None
    ) -> list[ua.EndpointDescription]:
        """Under the URL that the client used, which holds behind NAT and on every interface."""
        url = f"opc.tcp://{with_port(*request.connection.local_address)}"
        if asked_url and len(asked_url) < 256 and urlsplit(asked_url).scheme == "opc.tcp":
            url = asked_url
        name = ua.LocalizedText(f"{PRODUCT} {self._settings.name}")
        server = ua.ApplicationDescription(self._uri, NAMESPACE, name, DiscoveryUrls=[url])
        secure = Basic256Sha256.URI
        tokens = [
            ua.UserTokenPolicy("anonymous", ua.UserTokenType.Anonymous),
            ua.UserTokenPolicy("username", ua.UserTokenType.UserName, SecurityPolicyUri=secure),
        ]
        offered = [(ua.MessageSecurityMode.SignAndEncrypt, secure, 100)]
        if self._settings.opcua.admits_unencrypted(request.connection.address):
            offered.insert(0, (ua.MessageSecurityMode.None_, NO_SECURITY_URI, 0))
        return [
            ua.EndpointDescription(
                url, server, self._certificate, mode, policy, tokens, _BINARY_TCP, level
            )
            for mode, policy, level in offered
        ]

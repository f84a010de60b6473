"""The real station and server in this process, with a camera that the test holds."""

import asyncio
import threading
from contextlib import ExitStack, closing, contextmanager

from asyncua import Client, ua
from asyncua.crypto.security_policies import SecurityPolicyBasic256Sha256

from edge_runtime.cameras.camera import Frame
from edge_runtime.cameras.drawing import draw
from edge_runtime.daemon.plc_links import serve
from edge_runtime.errors import CameraError
from edge_runtime.inspection.recipe import Recipe
from edge_runtime.plc.client import SimulatedPlc
from edge_runtime.station.access.certificates import Certificates, describe
from edge_runtime.station.access.identity import own_identity
from edge_runtime.station.station import Station
from tests.boxes import until

_EXAMPLES = {}
"""By part and crop, so that each is embedded once. Every rig runs the default model."""


class HeldCamera:
    simulated = False

    def __init__(self):
        self.fault, self.grabs = None, 0
        self.shutter = threading.Event()
        self.shutter.set()
        self.show("nut")

    def show(self, part, seed=0):
        self.frame = Frame(draw(part, seed))

    def grab(self, after, deadline):
        self.grabs += 1
        self.shutter.wait()
        if self.fault:
            raise CameraError(self.fault)
        return self.frame

    def close(self):
        self.shutter.set()


class Rig(ExitStack):
    def start(self, box):
        self.box, self.endpoint = box, box.endpoint
        box.data.mkdir(exist_ok=True)
        self.station = self.enter_context(closing(Station(box.settings)))
        self.station.start_line()
        self.camera = self.station.line.camera
        self.enter_context(serve(self.station))
        self.callback(self.camera.close)
        self.certificates = Certificates(box.data)
        until(lambda: self.station.line.state().ready)
        return self

    def plc(self, **options):
        return SimulatedPlc(self.endpoint, **options)

    def learn(self, part, product="default", crop=None, **rule):
        if (part, crop) not in _EXAMPLES:
            sampler, recipe = self.station.sampler(), Recipe(0, product, region=crop)
            seen = (sampler.observe(draw(part, n), recipe) for n in range(12))
            _EXAMPLES[part, crop] = [(part, observation.samples[0]) for observation, _ in seen]
        self.station.teaching.teach(product, _EXAMPLES[part, crop], "tester")
        self.station.recipes.set_class(part, "tester", product=product, **rule)

    def classes(self):
        return self.station.health.status().classes

    def identity(self, name="plc", role=None):
        identity = own_identity(self.box.folder, name)
        if role:
            self.certificates.admit(describe(identity.der), role, "tester")
        return identity

    @contextmanager
    def client(self, identity=None, user=None, mode=ua.MessageSecurityMode.SignAndEncrypt):
        """Gives `run` and a plain asyncua client, for what a well-behaved PLC never sends."""
        with asyncio.Runner() as runner:
            client = Client(self.endpoint, timeout=60, watchdog_intervall=1e6)
            if user:
                client.set_user(user[0])
                client.set_password(user[1])
            if identity:
                client.application_uri = identity.uri
                policy = SecurityPolicyBasic256Sha256
                server = own_identity(self.box.data, "opcua").der
                runner.run(
                    client.set_security(policy, identity.der, identity.path, None, server, mode)
                )
            runner.run(client.connect())
            try:
                yield runner.run, client
            finally:
                runner.run(client.disconnect())


def node(path):
    return ua.NodeId(path, 2)


def write(run, client, *items):
    """(path, DataValue) pairs in one request. Gives the status codes' names."""
    values = [ua.WriteValue(node(path), 13, Value=value) for path, value in items]
    return [code.name for code in run(client.uaclient.write(ua.WriteParameters(values)))]


def u32(number):
    return ua.DataValue(ua.Variant.uint32(number))


def call(run, client, name, *arguments):
    return run(client.get_node(node("Methods")).call_method(node(f"Methods.{name}"), *arguments))

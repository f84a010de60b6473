import base64
import contextlib
import hashlib
import os
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import parse_http_list, parse_keqv_list

import pytest

from edge_runtime.errors import CameraError
from tests.cameras.numbered import PASSWORD, certificate, encoded, number_of, opened, trigger, until

LAG = 0.1


def md5(*parts):
    return hashlib.md5(":".join(parts).encode()).hexdigest()


class Webcam(BaseHTTPRequestHandler):
    """Shows the scene of LAG ago, numbered in hundredths of a second."""

    def do_GET(self):
        kind = self.path.strip("/").partition("?")[0]
        image = encoded(int((time.monotonic() - LAG - self.server.began) * 100))
        self.server.moving.wait()
        self.server.requests += 1
        if kind == "esp32":  # It answers from its buffers, and then takes a picture.
            self.server.buffers.append(encoded(int((time.monotonic() - self.server.began) * 100)))
            image = self.server.buffers.pop(0)
        elif self.server.frozen:  # Only a comment in its header changes.
            image = b"\xff\xd8\xff\xfe\0\6%04d" % self.server.requests + self.server.frozen[2:]
        if kind in ("basic", "digest") and not self.admitted(kind):
            challenge = f'{kind.title()} realm="cam", nonce="n1", qop="auth"'
            self.answer(401, "text/html", b"", **{"WWW-Authenticate": challenge})
        elif kind.startswith("mjpeg"):
            length = f"Content-Length: {len(image)}\r\n" if kind == "mjpeg" else ""
            part = f"--frame\r\nContent-Type: image/jpeg\r\n{length}\r\n".encode() + image + b"\r\n"
            label = "multipart/x-mixed-replace; boundary=--frame"
            self.answer(200, "application/octet-stream" if "octets" in kind else label, part * 3)
        elif kind == "jpegs":
            self.answer(200, "application/octet-stream", image + encoded(0))
        elif kind == "login":
            said = f'[{{"error": {{"detail": "login failed"}}, "url": "{self.path}"}}]'
            self.answer(200, "image/jpeg", said.encode())
        elif kind == "junk":
            self.answer(200, "image/jpeg", os.urandom(999) + b"\0")
        elif kind == "page":
            self.answer(200, "text/html", b"<html>")
        elif kind == "moved":
            self.answer(302, "text/html", b"", Location="/snapshot")
        elif kind == "cut":
            self.answer(200, "image/jpeg", image[:99], **{"Content-Length": len(image)})
        else:
            self.answer(200, "image/jpeg", image)

    def admitted(self, kind):
        scheme, _, proof = self.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != kind:
            return False
        if kind == "basic":
            return base64.b64decode(proof).decode() == f"line:{PASSWORD}"
        said = parse_keqv_list(parse_http_list(proof))
        secret, request = md5("line", "cam", PASSWORD), md5("GET", said["uri"])
        return said["response"] == md5(secret, "n1", said["nc"], said["cnonce"], "auth", request)

    def answer(self, status, content_type, body, **headers):
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            for name, value in {"Content-Type": content_type, **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Webcam) as server:
        server.began = time.monotonic() - 1
        server.requests, server.frozen, server.buffers = 0, None, [encoded(0), encoded(1)]
        server.moving = threading.Event()
        server.moving.set()
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.moving.set()
        server.shutdown()


def connect(server, path, password=PASSWORD, deadline_ms=3000):
    url = f"http://line:{password}@127.0.0.1:{server.server_port}/{path}?token=t0k3n"
    return opened(url, max_delay_ms=120, deadline_ms=deadline_ms)


def assert_fresh(camera, server):
    until(lambda: not camera.fault)
    asked = time.monotonic()
    assert server.began + (number_of(trigger(camera)) + 1) / 100 > asked


@pytest.mark.parametrize(
    "path", ["snapshot", "esp32", "mjpeg", "mjpeg-bare", "mjpeg-octets", "jpegs", "basic", "digest"]
)
def test_a_trigger_gets_a_picture_taken_after_it(server, path):
    with connect(server, path) as camera:
        assert_fresh(camera, server)
        assert_fresh(camera, server)
        assert number_of(camera.preview()) > 0


def test_a_late_picture_does_not_answer_the_next_trigger(server):
    with connect(server, "mjpeg") as camera:
        assert_fresh(camera, server)
        server.moving.clear()
        with pytest.raises(CameraError):
            trigger(camera, 0.4)
        until(lambda: camera.fault)
        assert camera.preview() is None
        server.moving.set()
        assert_fresh(camera, server)


def test_https_needs_a_trusted_certificate(server, make_box, tmp_path, monkeypatch):
    """Through a command, since the trusted issuers are read once for each process."""
    context, file = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), certificate(tmp_path)
    context.load_cert_chain(file)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    box = make_box(camera={"source": f"https://127.0.0.1:{server.server_port}/snapshot"})
    assert "SSL_CERT_FILE" in box.run("doctor", expect=1).stdout
    monkeypatch.setenv("SSL_CERT_FILE", str(file))
    assert "gave 320 x 240 pixels" in box.run("doctor").stdout


def test_a_frozen_camera_answers_no_trigger(server):
    with connect(server, "snapshot") as camera:
        assert_fresh(camera, server)
        server.frozen = encoded(1)  # Unlike any picture that the box has seen.
        with pytest.raises(CameraError, match="frozen"):
            trigger(camera, 0.5)
        assert "frozen" in camera.fault
        server.frozen = None
        assert_fresh(camera, server)


def test_a_refused_login_is_not_tried_again_soon(server):
    with contextlib.ExitStack() as stack:
        paths = "basic", "digest", "login"
        cameras = [stack.enter_context(connect(server, path, "gu3ss")) for path in paths]
        until(lambda: all("1 min apart" in camera.fault for camera in cameras))
        requests = server.requests
        for camera in cameras:
            with pytest.raises(CameraError):
                trigger(camera)
        time.sleep(1.3)
    assert server.requests == requests <= 5


def test_a_stall_shows_with_no_trigger(server):
    with connect(server, "snapshot", deadline_ms=800) as camera:
        until(lambda: not camera.fault)
        server.moving.clear()
        until(lambda: "no picture came in time" in (camera.fault or ""))


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("basic", "refused the user name or password"),
        ("digest", "refused the user name or password"),
        ("page", "snapshot or MJPEG URL"),
        ("moved", "HTTP 302"),
        ("cut", "broke off"),
        ("junk", "no picture that can be read: not an image"),
        ("login", '"detail": "login failed"'),
    ],
)
def test_faults_name_the_cause_and_no_secret(server, path, reason):
    with connect(server, path, "gu3ss") as camera:
        until(lambda: reason in camera.fault)
        with pytest.raises(CameraError, match=reason) as caught:
            trigger(camera)
    assert "gu3ss" not in str(caught.value) and "t0k3n" not in str(caught.value)

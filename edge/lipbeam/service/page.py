"""The process for the aiming page. It listens on loopback alone, and only if the profile gives it a port."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from lipbeam.errors import LipbeamError
from lipbeam.service.remote import ask_service
from lipbeam.service.status import in_words
from lipbeam.service.wiring import Wiring

PAGE = Path(__file__).with_name("page.html")
OWN_HOST = re.compile(r"(localhost|127\.0\.0\.1)(:\d+)?")


def run_page(wiring: Wiring) -> Iterator[None]:
    view = wiring.view

    def status() -> bytes:
        now = ask_service("status")
        return json.dumps({**now, "words": in_words(now), "width": view.width, "height": view.height}).encode()

    routes = {
        "/": ("text/html; charset=utf-8", PAGE.read_bytes),
        "/status": ("application/json", status),
        "/picture": ("application/octet-stream", lambda: bytes(view.pixels)[: 3 * view.width * view.height]),
    }

    class Handler(BaseHTTPRequestHandler):
        timeout = 5

        def handle(self) -> None:
            with suppress(ConnectionError, LipbeamError):  # the page was closed, or the service is stopping
                super().handle()

        def do_GET(self) -> None:
            # Another site could point its own name at loopback, and so look through the camera.
            if not OWN_HOST.fullmatch(self.headers.get("Host", "")):
                return self.send_error(HTTPStatus.FORBIDDEN)
            if self.path not in routes:
                return self.send_error(HTTPStatus.NOT_FOUND)
            kind, content = routes[self.path]
            body = content()
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", kind)
            self.send_header("Cache-Control", "no-store")
            self.send_header("Cross-Origin-Resource-Policy", "same-origin")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: Any) -> None:
            """Ten requests a second are not news."""

    try:
        server = ThreadingHTTPServer(("127.0.0.1", wiring.profile.page_port or 0), Handler)
    except OSError as error:
        raise LipbeamError(f"port {wiring.profile.page_port} cannot be used ({error.strerror}).") from error
    server.timeout = 0.2
    while True:
        yield
        server.handle_request()

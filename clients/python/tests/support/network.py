"""Servers on loopback: a gateway in front of the api, and a receiver of webhooks."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2

LOSE_REQUEST = "lose request"
LOSE_ANSWER = "lose answer"


@dataclass
class Request:
    method: str
    path: str
    headers: Message
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@contextmanager
def serve(answer):
    """Gives the URL of a server. `answer` gives a request's response, or `None` to hang up."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if response := answer(Request(self.command, self.path, self.headers, body)):
                self.send_response_only(response.status_code)
                for name in ("Content-Type", "Idempotent-Replayed", "Location", "Retry-After"):
                    if name in response.headers:
                        self.send_header(name, response.headers[name])
                self.send_header("Content-Length", len(response.content))
                self.end_headers()
                self.wfile.write(response.content)

        do_GET = do_POST = do_DELETE = respond  # noqa: N815

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Gateway:
    """Passes requests on to the api, and keeps them."""

    def __init__(self, api):
        self.api = api
        self.reset()

    def reset(self):
        self.requests = []
        self.faults = []
        """One for each of the next requests: `LOSE_REQUEST`, `LOSE_ANSWER`, a response, or `None`."""
        self.is_away = False

    def __call__(self, request):
        self.requests.append(request)
        fault = self.faults.pop(0) if self.faults else None
        if self.is_away or fault == LOSE_REQUEST:
            return None
        if isinstance(fault, httpx2.Response):
            return fault
        headers = request.headers.items()
        response = self.api.request(request.method, request.path, headers=headers, content=request.body)
        return None if fault == LOSE_ANSWER else response

    def bodies(self, path):
        return [request.json for request in self.requests if request.path == path]


def problem(status, code, *, retryable, retry_after=0):
    document = {"title": code, "status": status, "detail": "Made by a test.", "code": code}
    document |= {"layer": "service", "retryable": retryable, "trace_id": "0" * 32}
    headers = {"Content-Type": "application/problem+json", "Retry-After": str(retry_after)}
    return httpx2.Response(status, headers=headers, content=json.dumps(document))

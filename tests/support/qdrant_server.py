"""A stand-in for a Qdrant server. Each request and reply is checked against Qdrant's own OpenAPI file."""

import json
import re
import threading
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from jsonschema import Draft4Validator

from support import needs


@cache
def _specification():
    def with_nulls(node):
        # `nullable` is OpenAPI's own, and means nothing to a JSON Schema validator.
        if not node.pop("nullable", False):
            return node
        return {"anyOf": [node, {"type": "null"}]} if node else {"type": "null"}

    return json.loads(needs.shared("qdrant-openapi.json").read_text(), object_hook=with_nulls)


def violations(message, value):
    schema = message["content"]["application/json"]["schema"] | {"components": _specification()["components"]}
    return [error.message for error in Draft4Validator(schema).iter_errors(value)]


class StandIn(ThreadingHTTPServer):
    def __init__(self, port=0):
        self.paths = _specification()["paths"]
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.collections, self.violations = {}, []
        self.key = self.largest_page = None
        self.scrolls = 0
        self.interfere = lambda action, body: None
        """May return a status and a raw body to answer with instead."""
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def act(self, method, name, action, body):
        if action == "/exists":
            return 200, {"exists": name in self.collections}
        if (method, action) == ("put", ""):
            self.collections[name] = {}
            return 200, True
        if name not in self.collections:
            return 404, f"Not found: Collection `{name}` doesn't exist!"
        points = self.collections[name]
        if action == "/points/scroll":
            return self._scroll(points, body)
        if action == "/points":
            points.update({point["id"]: point["payload"] for point in body["points"]})
        elif action == "/points/delete":
            for point in body["points"]:
                points.pop(point, None)
        else:
            del self.collections[name]
            return 200, True
        return 200, {"operation_id": 1, "status": "completed"}

    def _scroll(self, points, body):
        def order(point):
            return isinstance(point, str), point

        limit, offset = body.get("limit", 10), body.get("offset")
        if self.largest_page and limit > self.largest_page:
            return 400, f"Bad request: Limit exceeded {limit} > {self.largest_page}"
        self.scrolls += 1
        points = dict(points)
        ids = [point for point in sorted(points, key=order) if offset is None or order(point) >= order(offset)]
        page = [{"id": point, "payload": points[point]} for point in ids[:limit]]
        return 200, {"points": page, "next_page_offset": ids[limit] if len(ids) > limit else None}


class _Handler(BaseHTTPRequestHandler):
    def handle_any(self):
        server, method = self.server, self.command.lower()
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "null")
        name, action = re.fullmatch(r"/collections/([^/]+)(.*)", urlsplit(self.path).path).groups()
        operation = server.paths[f"/collections/{{collection_name}}{action}"][method]
        if body is not None:
            server.violations += violations(operation["requestBody"], body)
        if server.key and self.headers.get("api-key") != server.key:
            return self._send(401, b"Invalid API key or JWT")
        if instead := server.interfere(action, body):
            return self._send(*instead)
        status, result = server.act(method, unquote(name), action, body)
        reply = {"time": 0.001} | (
            {"status": "ok", "result": result} if status == 200 else {"status": {"error": result}}
        )
        server.violations += violations(operation["responses"]["200" if status == 200 else "4XX"], reply)
        return self._send(status, json.dumps(reply).encode())

    do_GET = do_PUT = do_POST = do_DELETE = handle_any

    def _send(self, status, content):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass

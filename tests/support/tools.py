"""`livectx mcp`, spoken to as a client does: JSON-RPC lines on its standard input and output."""

import itertools
import json
import subprocess


class ToolError(Exception):
    pass


class Tools:
    """`tools.search(query="x")` calls `memory_search`."""

    def __init__(self, box, cwd=None, name="tester", options=(), **spawning):
        self.process = box.spawn("mcp", *options, cwd=cwd, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **spawning)
        self._ids = itertools.count()
        client = {"name": name, "version": "1"}
        self.greeting = self.request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self.send({"method": "notifications/initialized"})

    def __getattr__(self, name):
        return lambda **arguments: self.call(f"memory_{name}", **arguments)

    def call(self, tool, /, **arguments):
        self.begin(tool, **arguments)
        return self.finish()

    def begin(self, tool, /, **arguments):
        """Send a call without waiting, and return its id."""
        number = next(self._ids)
        self.send({"id": number, "method": "tools/call", "params": {"name": tool, "arguments": arguments}})
        return number

    def finish(self):
        result = self.receive()["result"]
        if result.get("isError"):
            raise ToolError(result["content"][0]["text"])
        return json.loads(result["content"][0]["text"])

    def request(self, method, **params):
        self.send({"id": next(self._ids), "method": method, "params": params})
        return self.receive()["result"]

    def receive(self):
        return json.loads(self.process.stdout.readline())

    def thread(self, name="Checkout", **arguments):
        return self.start_thread(name=name, **arguments)["thread_id"]

    def log(self, thread, content, kind="progress", **arguments):
        return self.log_thought(thread_id=thread, content=content, thought_type=kind, **arguments)["thought_id"]

    def found(self, query, **filters):
        return [thought["content"] for thought in self.search(query=query, **filters)["thoughts"]["results"]]

    def rows(self, sql, *params):
        return self.query(sql=sql, params=params, limit=10_000)["rows"]

    def send(self, message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")
        self.process.stdin.flush()

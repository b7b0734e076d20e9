"""MQTT, through aiomqtt, which is imported only when a broker is configured."""

import asyncio
import json
import os
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import unquote, urlsplit

from loguru import logger

from livectx.config import Config, MqttConfig, without_secrets
from livectx.events.stream import Event
from livectx.problems import Problem
from livectx.services import Health, Service
from livectx.tasks import BackgroundTasks

if TYPE_CHECKING:
    import aiomqtt

QUEUE_LENGTH = 1000
_TIMEOUT_SECONDS = 4
_FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 4
_FAREWELL_SECONDS = 1
_MOST_NODES = 1000
_REFUSED = 0x80
_RULES_CHANGED = "rules/changed"
_REFRESH_COMMAND = "command/refresh"


class Broker(Service):
    """Keeps a connection, and queues what cannot be sent yet. When the queue is full, the oldest goes."""

    name = "mqtt"

    def __init__(
        self, on_rules_changed: Callable[[], None], on_refresh: Callable[[], None], on_state: Callable[[], None]
    ) -> None:
        self.state: Literal["off", "connected", "reconnecting"] = "off"
        self.problem: Problem | None = None
        self.dropped = 0
        self.nodes: dict[str, dict[str, bytes]] = {}
        """What each node last said under its `status` and `about` topics."""
        self._about = ""
        self._handlers = {_RULES_CHANGED: on_rules_changed, _REFRESH_COMMAND: on_refresh}
        self._on_state = on_state
        self._settings, self._node = MqttConfig(), ""
        self._queue: deque[tuple[str, str]] = deque(maxlen=QUEUE_LENGTH)
        self._alarm = asyncio.Event()
        self._tasks = BackgroundTasks(on_state)

    @property
    def queued(self) -> int:
        return len(self._queue)

    def problems(self) -> list[Problem]:
        return [*filter(None, [self.problem]), *self._tasks.problems]

    def health(self) -> list[Health]:
        up = None if self.state == "off" else self.state == "connected"
        return [Health("mqtt", up, self.state, without_secrets(self._settings.url or ""))]

    def status(self) -> dict[str, Any]:
        url = self._settings.url and without_secrets(self._settings.url)
        return {"mqtt": {"state": self.state, "url": url, "queued": self.queued, "dropped": self.dropped}}

    async def stop(self) -> None:
        await self._tasks.stop()

    async def configure(self, config: Config) -> None:
        settings, node = config.mqtt, config.node
        if (settings, node) == (self._settings, self._node):
            return
        await self._tasks.stop()
        self._settings, self._node, self.problem = settings, node, None
        self.state, self.nodes = "reconnecting" if settings.url else "off", {}
        if settings.url:
            self._tasks.start("mqtt", self._run)
        else:
            self._queue.clear()

    def publish_refresh(self, event: Event) -> None:
        self._enqueue(f"{self._node}/refresh", json.dumps(event))

    def publish_rules_changed(self) -> None:
        self._enqueue(_RULES_CHANGED, json.dumps({"node": self._node}))

    def publish_about(self, payload: str) -> None:
        if payload != self._about:
            self._about = payload
            self._alarm.set()

    def _enqueue(self, topic: str, payload: str) -> None:
        if self.state != "off":
            self.dropped += len(self._queue) == QUEUE_LENGTH
            self._queue.append((topic, payload))
            self._alarm.set()

    async def _run(self) -> None:
        import aiomqtt

        status, pause = f"{self._settings.topic_prefix}/{self._node}/status", _FIRST_PAUSE_SECONDS
        while True:
            try:
                async with _client(self._settings, aiomqtt.Will(status, "offline", qos=1, retain=True)) as client:
                    refused = await self._subscribe(client)
                    await client.publish(status, "online", qos=1, retain=True)
                    self._connected(refused)
                    pause = _FIRST_PAUSE_SECONDS
                    await self._serve(client, status)
            except* (aiomqtt.MqttError, OSError) as errors:
                self._lost(errors.exceptions[0])
            await asyncio.sleep(pause)
            pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)

    async def _subscribe(self, client: "aiomqtt.Client") -> list[str]:
        """Returns the topics that the broker refused, for which aiomqtt raises nothing."""
        topics = [f"{self._settings.topic_prefix}/{topic}" for topic in (*self._handlers, "+/status", "+/about")]
        codes = await client.subscribe([(topic, 1) for topic in topics])
        return [topic for topic, code in zip(topics, codes, strict=False) if code == _REFUSED]

    async def _serve(self, client: "aiomqtt.Client", status: str) -> None:
        import aiomqtt

        async def send() -> None:
            told = ""
            while True:
                await self._flush(client)
                if told != (told := self._about):
                    await client.publish(f"{self._settings.topic_prefix}/{self._node}/about", told, qos=1, retain=True)
                await self._alarm.wait()
                self._alarm.clear()

        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(send())
                async for message in client.messages:
                    self._heard(message)
        except asyncio.CancelledError:
            # The broker sends the will only when a connection breaks.
            with suppress(aiomqtt.MqttError, TimeoutError):
                async with asyncio.timeout(_FAREWELL_SECONDS):
                    await self._flush(client)
                    await client.publish(status, "offline", qos=1, retain=True)
            raise

    def _heard(self, message: "aiomqtt.Message") -> None:
        topic = message.topic.value.removeprefix(f"{self._settings.topic_prefix}/")
        node, _, kind = topic.partition("/")
        if topic in self._handlers:
            # A retained request is an old one, replayed at each connection.
            if not message.retain:
                self._handlers[topic]()
        elif not message.payload:
            self.nodes.pop(node, None)
        elif node in self.nodes or len(self.nodes) < _MOST_NODES:
            self.nodes.setdefault(node, {})[kind] = bytes(message.payload[:1000])

    async def _flush(self, client: "aiomqtt.Client") -> None:
        while self._queue:
            topic, payload = message = self._queue[0]
            await client.publish(f"{self._settings.topic_prefix}/{topic}", payload, qos=1)
            if self._queue and self._queue[0] is message:
                self._queue.popleft()

    def _connected(self, refused: list[str]) -> None:
        address = without_secrets(self._settings.url or "")
        self.problem = Problem("mqtt", f"{address} refuses subscriptions to {', '.join(refused)}") if refused else None
        self.state = "connected"
        logger.info("Connected to {}", address)
        self._on_state()

    def _lost(self, error: Exception) -> None:
        if self.state == "connected" or self.problem is None:
            address = without_secrets(self._settings.url or "")
            self.problem = Problem("mqtt", f"{address} cannot be reached ({error}); events are queued")
        self.state = "reconnecting"
        self._on_state()


async def announce_rules_changed(settings: MqttConfig, node: str) -> bool:
    """Tell the other nodes without a daemon, and return whether the broker took the message."""
    import aiomqtt

    try:
        async with _client(settings, None) as client:
            await client.publish(f"{settings.topic_prefix}/{_RULES_CHANGED}", json.dumps({"node": node}), qos=1)
    except (aiomqtt.MqttError, OSError):
        return False
    return True


def _client(settings: MqttConfig, will: "aiomqtt.Will | None") -> "aiomqtt.Client":
    import aiomqtt

    url = urlsplit(settings.url or "")
    secure = url.scheme == "mqtts"
    return aiomqtt.Client(
        url.hostname or "",
        url.port or (8883 if secure else 1883),
        # A broker may refuse an empty id, and must take one of up to 23 letters and digits.
        identifier=f"livectx{os.urandom(8).hex()}",
        username=url.username and unquote(url.username),
        password=url.password and unquote(url.password),
        will=will,
        timeout=_TIMEOUT_SECONDS,
        keepalive=30,
        tls_context=settings.tls_context() if secure else None,
    )

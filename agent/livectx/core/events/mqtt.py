"""MQTT, through aiomqtt, which is imported only when a broker is configured."""

import asyncio
import json
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal

from loguru import logger

from livectx.core.events.stream import Event
from livectx.core.services import Health, Service
from livectx.core.settings.config import Config, MqttConfig, without_secrets
from livectx.plumbing.errors import Problem
from livectx.plumbing.retries import Backoff, Outage
from livectx.plumbing.system import local_network_advice
from livectx.plumbing.tasks import BackgroundTasks

if TYPE_CHECKING:
    import aiomqtt

QUEUE_LENGTH = 1000
_LAST_MESSAGES_SECONDS = 1
_MOST_NODES = 1000
_REFUSED = 0x80
_RULES_CHANGED = "rules/changed"
_REFRESH_COMMAND = "command/refresh"


class Broker(Service):
    """Keeps a connection to the broker, and queues what cannot be sent yet. A full queue drops its oldest message."""

    name = "mqtt"

    def __init__(
        self, on_rules_changed: Callable[[], None], on_refresh: Callable[[], None], on_state: Callable[[], None]
    ) -> None:
        self.state: Literal["off", "connected", "reconnecting"] = "off"
        self._outage = Outage()
        self._refused_topics: list[str] = []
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
        reason = self._outage.reason
        if self._refused_topics:
            reason = f"refuses subscriptions to {', '.join(self._refused_topics)}"
        own = [Problem("mqtt", f"{without_secrets(self._settings.url or '')} {reason}")] if reason else []
        return [*own, *self._tasks.problems]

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
        self._settings, self._node, self._refused_topics = settings, node, []
        self._outage.end()
        self.state, self.nodes = "reconnecting" if settings.url else "off", {}
        if settings.url:
            self._tasks.start("mqtt", self._run)
        else:
            self._queue.clear()

    def publish_event(self, event: Event) -> None:
        self._enqueue(f"{self._node}/{event['type']}", json.dumps(event))

    def publish_rules_changed(self) -> None:
        self._enqueue(_RULES_CHANGED, json.dumps({"node": self._node}))

    def publish_about(self, payload: str) -> None:
        if payload != self._about:
            self._about = payload
            self._alarm.set()

    def _enqueue(self, topic: str, payload: str) -> None:
        if self.state != "off":
            if len(self._queue) == QUEUE_LENGTH:
                self.dropped += 1
            self._queue.append((topic, payload))
            self._alarm.set()

    async def _run(self) -> None:
        backoff = Backoff(first=0.25, longest=4)
        while True:
            # aiomqtt loses a cancellation that comes together with an answer or an error. So it gets a task of its
            # own, which is cancelled until it has ended.
            connection = asyncio.create_task(self._use_one_connection(backoff), name="mqtt connection")
            try:
                await asyncio.wait([connection])
            finally:
                while connection.cancel():
                    await asyncio.wait([connection], timeout=2 * _LAST_MESSAGES_SECONDS)
            connection.result()
            await asyncio.sleep(backoff.next_pause())

    async def _use_one_connection(self, backoff: Backoff) -> None:
        import aiomqtt

        from livectx.core.events.mqtt_connection import connect

        status = f"{self._settings.topic_prefix}/{self._node}/status"
        try:
            async with connect(self._settings, aiomqtt.Will(status, "offline", qos=1, retain=True)) as client:
                refused = await self._subscribe(client)
                await client.publish(status, "online", qos=1, retain=True)
                self._connected(refused)
                backoff.reset()
                await self._serve(client, status)
        except* (aiomqtt.MqttError, OSError) as errors:
            self._lost(errors.exceptions[0])

    async def _subscribe(self, client: "aiomqtt.Client") -> list[str]:
        """Return the topics that the broker refused, for which aiomqtt raises nothing."""
        topics = [f"{self._settings.topic_prefix}/{topic}" for topic in (*self._handlers, "+/status", "+/about")]
        codes = await client.subscribe([(topic, 1) for topic in topics])
        return [topic for topic, code in zip(topics, codes, strict=False) if code == _REFUSED]

    async def _serve(self, client: "aiomqtt.Client", status: str) -> None:
        import aiomqtt

        async def send() -> None:
            published_about = ""
            while True:
                await self._flush(client)
                if published_about != self._about:
                    published_about = self._about
                    topic = f"{self._settings.topic_prefix}/{self._node}/about"
                    await client.publish(topic, published_about, qos=1, retain=True)
                await self._alarm.wait()
                self._alarm.clear()

        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(send())
                async for message in client.messages:
                    self._receive(message)
        except asyncio.CancelledError:
            # The broker sends the will only when a connection breaks.
            with suppress(aiomqtt.MqttError, TimeoutError):
                async with asyncio.timeout(_LAST_MESSAGES_SECONDS):
                    await self._flush(client)
                    await client.publish(status, "offline", qos=1, retain=True)
            raise

    def _receive(self, message: "aiomqtt.Message") -> None:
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

    def _connected(self, refused_topics: list[str]) -> None:
        self.state, self._refused_topics = "connected", refused_topics
        self._outage.end()
        logger.info("Connected to {}", without_secrets(self._settings.url or ""))
        self._on_state()

    def _lost(self, error: Exception) -> None:
        from livectx.core.events.mqtt_connection import is_refused_login

        fault = "refuses the login" if is_refused_login(error) else "cannot be reached"
        self._outage.note_failure(
            f"{fault} ({error}{local_network_advice(error)}); events are queued", time.monotonic()
        )
        self._refused_topics = []
        self.state = "reconnecting"
        self._on_state()


async def announce_rules_changed(settings: MqttConfig, node: str) -> bool:
    """Tell the other nodes without a daemon, and return whether the broker took the message."""
    import aiomqtt

    from livectx.core.events.mqtt_connection import connect

    try:
        async with connect(settings, None) as client:
            await client.publish(f"{settings.topic_prefix}/{_RULES_CHANGED}", json.dumps({"node": node}), qos=1)
    except (aiomqtt.MqttError, OSError):
        return False
    return True

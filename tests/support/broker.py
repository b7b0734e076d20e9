"""A real mosquitto on loopback."""

import random
import socket
import subprocess
import threading
from contextlib import suppress

from paho.mqtt import client as paho

from support import needs
from support.waiting import PATIENCE, until

# Below those that the system gives to outgoing connections, which could take one before its server has started.
_PORTS = iter(random.Random().sample(range(11_000, 32_000), 5000))


def free_port():
    for port in _PORTS:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise AssertionError("no port is free")


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Mosquitto:
    def __init__(self, folder):
        self.port, self.folder = free_port(), folder
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.process, self._clients = None, []

    def start(self, settings="allow_anonymous true"):
        """Sessions persist, so a subscriber misses nothing that is published just after a restart."""
        config = self.folder / "mosquitto.conf"
        lines = [f"listener {self.port} 127.0.0.1", "persistence true", f"persistence_location {self.folder}/"]
        config.write_text("\n".join([*lines, "user root", settings, ""]))
        self.process = subprocess.Popen([needs.program("mosquitto"), "-c", config], stderr=subprocess.DEVNULL)
        until(lambda: listens(self.port))
        return self

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait()

    def close(self):
        for client in self._clients:
            client.disconnect()
            client.loop_stop()
        self.stop()

    def subscribe(self, topic):
        """A list that fills with payloads."""
        received, subscribed = [], threading.Event()
        client = self._connect()
        client.on_message = lambda _client, _data, message: received.append(message.payload.decode())
        client.on_subscribe = lambda *_: subscribed.set()
        client.subscribe(topic, qos=1)
        assert subscribed.wait(PATIENCE)
        return received

    def publish(self, topic, *, retain=False, times=1):
        client = self._connect()
        for sent in [client.publish(topic, "x", qos=1, retain=retain) for _ in range(times)]:
            sent.wait_for_publish(PATIENCE)

    def _connect(self):
        client = paho.Client(paho.CallbackAPIVersion.VERSION2, f"test{len(self._clients)}", clean_session=False)
        client.reconnect_delay_set(1, 1)
        client.connect("127.0.0.1", self.port)
        client.loop_start()
        self._clients.append(client)
        return client

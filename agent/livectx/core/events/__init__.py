"""Where events go: the stream, command callbacks and MQTT. They carry names and hashes, never rule text."""

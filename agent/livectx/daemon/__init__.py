"""The daemon: wires the parts together, and serves them on the socket."""

"""The daemon: wires the parts together, and serves them on the socket."""

import sys

# uvicorn would load watchfiles for a reloader that livectx never uses, and does without when this import fails.
sys.modules.setdefault("uvicorn.supervisors.watchfilesreload", None)  # type: ignore[arg-type]

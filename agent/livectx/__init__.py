"""Edit a rule once, and every running coding assistant knows it by its next step.

The names in `__all__` are the public Python API. Every submodule but `livectx.chat` is private.
"""

# `livectx-hook` runs this file on every prompt, so it imports nothing, not even `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from livectx.core.refresh.manager import LiveRefreshManager, start_live_refresh
    from livectx.core.refresh.records import RefreshMode, RefreshResult, RefreshState
    from livectx.core.refresh.throttle import RefreshThrottleConfig
    from livectx.core.sources.qdrant.store import RuleStore
    from livectx.plumbing.errors import LivectxError

__all__ = [
    "LiveRefreshManager",
    "LivectxError",
    "RefreshMode",
    "RefreshResult",
    "RefreshState",
    "RefreshThrottleConfig",
    "RuleStore",
    "start_live_refresh",
]

_MODULES = {
    "LiveRefreshManager": "core.refresh.manager",
    "LivectxError": "plumbing.errors",
    "RefreshMode": "core.refresh.records",
    "RefreshResult": "core.refresh.records",
    "RefreshState": "core.refresh.records",
    "RefreshThrottleConfig": "core.refresh.throttle",
    "RuleStore": "core.sources.qdrant.store",
    "start_live_refresh": "core.refresh.manager",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'livectx' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"livectx.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

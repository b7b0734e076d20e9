"""Edit a rule once, and every running coding assistant knows it by its next step.

The names in `__all__` are the public Python API. Every submodule but `livectx.chat` is private.
"""

# `livectx-hook` runs this file on every prompt, so it imports nothing, not even `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from livectx.errors import LivectxError
    from livectx.refresh.manager import LiveRefreshManager, start_live_refresh
    from livectx.refresh.records import RefreshMode, RefreshResult, RefreshState
    from livectx.refresh.throttle import RefreshThrottleConfig
    from livectx.sources.qdrant.store import RuleStore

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
    "LiveRefreshManager": "refresh.manager",
    "LivectxError": "errors",
    "RefreshMode": "refresh.records",
    "RefreshResult": "refresh.records",
    "RefreshState": "refresh.records",
    "RefreshThrottleConfig": "refresh.throttle",
    "RuleStore": "sources.qdrant.store",
    "start_live_refresh": "refresh.manager",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'livectx' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"livectx.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

"""What is public."""

import importlib
import inspect
import pkgutil

import echo_storage
import echo_storage.integrations
from echo_storage.layout import Places


def public_objects():
    modules = [f"integrations.{each.name}" for each in pkgutil.iter_modules(echo_storage.integrations.__path__)]
    found = {name: getattr(echo_storage, name) for name in echo_storage.__all__}
    for name in [*modules, "testing"]:
        module = importlib.import_module(f"echo_storage.{name}")
        found |= {f"{name}.{each}": getattr(module, each) for each in module.__all__}
    return found


def members(value):
    """Those that we define, and not a framework or a builtin."""
    ours = (
        [base for base in value.__mro__ if base.__module__.startswith("echo_storage")] if inspect.isclass(value) else []
    )
    return sorted({name for base in ours for name in vars(base) if not name.startswith("_")})


def public_names():
    """Without what has a table of its own on another page, and what an adapter's framework defines."""
    return {
        name: [] if "." in name else [each for each in members(value) if not _is_listed_elsewhere(value, each)]
        for name, value in public_objects().items()
    }


def _is_listed_elsewhere(kind, member):
    is_a_routers = kind is echo_storage.ChangeSet and hasattr(echo_storage.SpaceRouter, member)
    return is_a_routers or issubclass(kind, Exception) or hasattr(Places, member)

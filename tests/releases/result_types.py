"""The types that the public calls return, and those of their results' fields, as text that can be kept."""

import inspect
import types
import typing

import echo_storage
from tests.surface import members, public_objects


def result_types():
    """By qualified name. It follows results into classes that are not exported, since callers reach those too."""
    found = {}
    # Settings are named by the way to them from a layout, whatever their classes are called.
    pending = [(name, value) for name, value in public_objects().items() if name != "Config"]
    visited = {value for _, value in pending if inspect.isclass(value)}
    for name, value in pending:
        for qualified, annotation in _annotations(name, value):
            found[qualified] = spelled(annotation)
            if name.startswith("integrations.") and name.endswith(("as_tools", "as_server", "as_toolset")):
                found[qualified] = found[qualified].partition("[")[0]  # The rest changes with the framework.
            for inner in set(our_classes(annotation)) - visited:
                visited.add(inner)
                pending.append((qualified if _is_setting(inner) else inner.__name__, inner))
    return found


def _is_setting(kind):
    return kind.__module__.startswith("echo_storage.config")


def _annotations(name, value):
    if not inspect.isclass(value):
        yield from _returned(name, value)
        return
    ours = [base for base in reversed(value.__mro__) if base.__module__.startswith("echo_storage")]
    for base in ours:
        for field, annotation in inspect.get_annotations(base, eval_str=True).items():
            if not field.startswith("_"):
                yield f"{name}.{field}", annotation
    for member in members(value):
        found = inspect.getattr_static(value, member)
        yield from _returned(f"{name}.{member}", getattr(found, "fget", None) or getattr(found, "__func__", found))


def _returned(name, function):
    function = inspect.unwrap(function) if callable(function) else None
    if inspect.isfunction(function) and "return" in function.__annotations__:
        annotation = function.__annotations__["return"]
        yield name, evaluated(annotation, function)


def evaluated(annotation, function):
    exported = {name: getattr(echo_storage, name) for name in echo_storage.__all__}
    return eval(annotation, exported | function.__globals__) if isinstance(annotation, str) else annotation


def our_classes(annotation):
    if inspect.isclass(annotation) and annotation.__module__.startswith("echo_storage"):
        yield annotation
    for inner in annotation if isinstance(annotation, list) else typing.get_args(annotation):
        yield from our_classes(inner)


def spelled(annotation):
    """The same in every version of Python, and wherever a class is moved to."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if isinstance(annotation, list):
        return f"[{', '.join(map(spelled, annotation))}]"
    if isinstance(annotation, typing.ForwardRef):
        return annotation.__forward_arg__
    if origin in (typing.Union, types.UnionType):
        return " | ".join(sorted(map(spelled, arguments)))
    if origin is typing.Literal:
        return " | ".join(sorted(map(repr, arguments)))
    if origin:
        return f"{spelled(origin)}[{', '.join(map(spelled, arguments))}]"
    if inspect.isclass(annotation) and _is_setting(annotation):
        return "settings"
    if annotation in (None, type(None)):
        return "None"
    return getattr(annotation, "__name__", None) or str(annotation)

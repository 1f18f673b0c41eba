"""Every public name explains itself in an editor, and every type that a public call returns can be imported."""

import inspect
import re

import attrs
import pytest

import echo_storage as es
from tests.releases.result_types import evaluated, our_classes
from tests.surface import members, public_objects

# The calls that no argument and no state of the disk can make fail with one of our errors.
CANNOT_FAIL = {
    "Config.get",
    "Database.close",
    "FileCard.to_dict",
    "Layout.watching",
    "Logs.formatter",
    "Toolbox.acall",  # A tool's failure is a result.
    "Toolbox.call",
}


def callables():
    for name, value in public_objects().items():
        if not inspect.isclass(value):
            yield name, inspect.unwrap(value)
        for member in members(value):
            found = inspect.getattr_static(value, member)
            function = inspect.unwrap(getattr(found, "fget", None) or getattr(found, "__func__", found))
            if inspect.isfunction(function):
                yield f"{name}.{member}", found if isinstance(found, property) else function


def classes():
    return {name: value for name, value in public_objects().items() if inspect.isclass(value)}


def section(docstring, title):
    found = re.search(rf"(?m)^{title}:\n((?: .*\n?|\n)+)", inspect.cleandoc(docstring))
    return found[1] if found else ""


def described(docstring, *titles):
    text = "".join(section(docstring, title) for title in titles)
    return set(re.findall(r"(?m)^    \**(\w+): \S", text))


def arguments(function):
    return set(inspect.signature(function).parameters) - {"self", "cls"}


def faults_of(name, function):
    docstring = function.__doc__
    if not docstring:
        yield "has no docstring"
    if not docstring or isinstance(function, property):
        return
    if described(docstring, "Args") != arguments(function):
        yield f"must describe exactly {sorted(arguments(function))}"
    returns_something = function.__annotations__.get("return") not in (None, "None")
    if returns_something and not (section(docstring, "Returns") or section(docstring, "Yields")):
        yield "does not describe its result"
    errors = described(docstring, "Raises")
    if not errors and "." in name and not name.startswith(("integrations.", "testing.")) and name not in CANNOT_FAIL:
        yield "names no error"
    for error in errors - set(es.__all__) - set(__builtins__):
        if not name.startswith("integrations."):
            yield f"names {error}, which does not exist"


def test_every_call_gives_its_arguments_result_and_errors():
    assert [f"{name} {fault}" for name, function in callables() for fault in faults_of(name, function)] == []


def test_every_class_gives_its_arguments_or_fields():
    lacking = {}
    returned = {kind for _, function in callables() for kind in returned_by(function)}
    for name, kind in classes().items():
        wanted = {field for field in inspect.get_annotations(kind) if not field.startswith("_")} - {"code"}
        is_built_by_callers = kind not in returned and not attrs.has(kind) and not issubclass(kind, Exception)
        if is_built_by_callers and inspect.isfunction(kind.__init__):
            wanted = arguments(kind.__init__)
        if missing := wanted - described(kind.__doc__ or "", "Args", "Attributes") or not kind.__doc__:
            lacking[name] = missing
    assert lacking == {}


def results():
    """The classes that calls return, and those in their fields."""
    found = list({kind for _, function in callables() for kind in returned_by(function)})
    for kind in found:  # It grows as it is read.
        for field in attrs.fields(kind) if attrs.has(kind) else ():
            found += set(our_classes(field.type)) - set(found)
    return found


def public_fields(kind):
    """Inherited ones too, and in a plain class those that it declares or its constructor sets."""
    if attrs.has(kind):
        names = attrs.fields_dict(kind)
    else:
        names = list(inspect.get_annotations(kind))
        if inspect.isfunction(kind.__init__):
            names += re.findall(r"(?m)^ +self\.(\w+)(?:: .+)? = ", inspect.getsource(kind.__init__))
    return {name for name in names if not name.startswith("_")}


def attribute_faults(kind):
    fields = public_fields(kind)
    listed = described(kind.__doc__ or "", "Attributes")
    for name in sorted(fields - listed):
        yield f"{kind.__name__} does not describe {name}"
    declared = {name for base in kind.__mro__ for name in inspect.get_annotations(base)}
    for name in sorted(listed - fields - declared - set(dir(kind))):
        yield f"{kind.__name__} describes {name}, which it does not have"


def test_every_result_describes_exactly_its_fields():
    given_to_callbacks = [es.FileEvent]
    built_by_callers = {es.AgentSpace, es.OrgSpace, es.PersonalSpace}  # Their fields are their `Args`.
    kinds = set(results() + given_to_callbacks) & set(classes().values()) - built_by_callers
    assert es.Checkpoint in kinds
    assert [fault for kind in kinds for fault in attribute_faults(kind)] == []


def test_a_missing_or_outdated_attribute_is_a_fault():
    @attrs.frozen
    class Base:
        size: int

    @attrs.frozen
    class Result(Base):
        """It.

        Attributes:
            path: Where.
            length: How long.
        """

        path: str

    assert list(attribute_faults(Result)) == [
        "Result does not describe size",
        "Result describes length, which it does not have",
    ]


def test_only_calls_that_exist_are_excused():
    assert {name for name, _ in callables()} >= CANNOT_FAIL


def returned_by(function):
    function = getattr(function, "fget", function)
    return set(our_classes(evaluated(function.__annotations__.get("return"), function)))


def test_every_type_that_a_call_returns_is_exported():
    exported = set(classes().values())
    assert {kind.__name__ for _, function in callables() for kind in returned_by(function) - exported} == set()


@pytest.mark.parametrize(
    ("docstring", "fault"),
    [
        (None, "has no docstring"),
        ("Do.\n\nReturns:\n    It.\n\nRaises:\n    LimitError: Big.", "must describe exactly ['path']"),
        ("Do.\n\nArgs:\n    path: It.\n\nRaises:\n    LimitError: Big.", "does not describe its result"),
        ("Do.\n\nArgs:\n    path: It.\n\nReturns:\n    It.", "names no error"),
    ],
)
def test_what_counts_as_a_fault(docstring, fault):
    def call(path) -> int: ...

    call.__doc__ = docstring
    assert list(faults_of("Store.call", call)) == [fault]

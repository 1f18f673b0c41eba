"""A Griffe extension that makes the reference's signatures complete, and keeps internal names out of them."""

import dataclasses
import inspect
from typing import Any

import attrs
import griffe

import echo_storage


class Signatures(griffe.Extension):
    def on_package(self, *, pkg: griffe.Module, **_: Any) -> None:
        for name in echo_storage.__all__:
            real = getattr(echo_storage, name)
            if attrs.has(real) and "Args:" in real.__doc__:
                add_constructor(pkg[name].final_target, real)
        spell_out_members(pkg)


def add_constructor(documented: griffe.Class, real: type) -> None:
    """attrs writes the constructor at run time, so the source does not show it."""
    parameters = griffe.Parameters(griffe.Parameter("self"))
    for name, parameter in inspect.signature(real).parameters.items():
        annotation = documented.all_members[name].annotation
        kind = griffe.ParameterKind[parameter.kind.name.lower()]
        parameters.add(griffe.Parameter(name, annotation=annotation, kind=kind, default=default_of(parameter)))
    documented.set_member("__init__", griffe.Function("__init__", parameters=parameters))


def default_of(parameter: inspect.Parameter) -> str | None:
    if parameter.default is parameter.empty:
        return None
    return "..." if parameter.default is attrs.NOTHING else repr(parameter.default)


def spell_out_members(parent: griffe.Object) -> None:
    for member in parent.members.values():
        if isinstance(member, griffe.Function):
            member.returns = spelled_out(member.returns, member)
            for parameter in member.parameters:
                parameter.annotation = spelled_out(parameter.annotation, member)
                parameter.default = spelled_out(parameter.default, member)
        elif isinstance(member, griffe.Attribute):
            member.annotation = spelled_out(member.annotation, member)
        elif not member.is_alias:
            spell_out_members(member)


def spelled_out(expression: Any, user: griffe.Object) -> Any:
    """Replace each of our own type aliases and constants, such as `VirtualPath`, by what it stands for."""
    if isinstance(expression, list):
        return [spelled_out(each, user) for each in expression]
    if isinstance(expression, griffe.ExprName | griffe.ExprAttribute):
        if expression.canonical_path.startswith("echo_storage."):
            named = user.modules_collection[expression.canonical_path]
            if named.is_attribute and named.parent.is_module:
                return spelled_out(named.value, user)
        return expression
    if isinstance(expression, griffe.Expr):
        parts = {field.name: getattr(expression, field.name) for field in dataclasses.fields(expression)}
        return type(expression)(**{name: spelled_out(part, user) for name, part in parts.items()})
    return expression

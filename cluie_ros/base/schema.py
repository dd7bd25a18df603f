"""Builds frozen dataclasses from parsed YAML or JSON, naming whatever doesn't fit."""

import dataclasses
import difflib
import math
import types
import typing
from collections.abc import Iterable
from typing import Any, Literal, TypeVar

from cluie_ros.base.errors import CluieError

T = TypeVar("T")
KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def suggestion(word: str, known: Iterable[str]) -> str:
    names = sorted(known)
    close = difflib.get_close_matches(word.lower(), names, n=1)
    return f"did you mean '{close[0]}'?" if close else f"expected one of {', '.join(names)}"


def build(kind: type[T], value: object, where: str) -> T:
    """An instance of `kind` from plain data; `where` names the data in errors."""
    return typing.cast(T, _convert(kind, value, where))


def _convert(kind: Any, value: object, where: str) -> object:
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        words = [part for part in parts if typing.get_origin(part) is Literal and isinstance(value, str)]
        return None if value is None else _convert((words or parts)[0], value, where)
    if origin is Literal:
        if value not in parts:
            raise CluieError(f"{where} is {value!r}; {suggestion(str(value), map(str, parts))}")
        return value
    if origin is tuple:
        if not isinstance(value, list | tuple):
            raise CluieError(f"{where} is {value!r}; expected a list")
        return tuple(_convert(parts[0], item, f"{where}[{index}]") for index, item in enumerate(value))
    if kind in KINDS:
        return _scalar(kind, value, where)
    if not isinstance(value, dict):
        raise CluieError(f"{where} is {value!r}; expected lines of the form 'name: value'")
    if origin is dict:
        return {str(key): _convert(parts[1], item, f"{where}.{key}") for key, item in value.items()}
    return _record(kind, value, where)


def _scalar(kind: type, value: object, where: str) -> object:
    if kind is float and type(value) in (int, float, str):
        try:
            number = float(str(value))  # YAML 1.1 reads 2e-4 as text
        except ValueError:
            number = math.nan
        if math.isfinite(number):
            return number
    elif type(value) is kind:
        return value
    raise CluieError(f"{where} is {value!r}; expected {KINDS[kind]}")


def _record(kind: Any, values: dict[Any, object], where: str) -> object:
    hints = typing.get_type_hints(kind)
    for key in values.keys() - hints.keys():
        raise CluieError(f"{where} has an unknown setting '{key}'; {suggestion(str(key), hints)}")
    for field in dataclasses.fields(kind):
        if field.name not in values and field.default is field.default_factory is dataclasses.MISSING:
            raise CluieError(f"{where} lacks '{field.name}'")
    converted = {key: _convert(hints[key], value, f"{where}.{key}") for key, value in values.items()}
    try:
        return kind(**converted)
    except CluieError as error:
        raise CluieError(f"{where}: {error}") from error


def expect(condition: object, name: str, value: object, expected: str) -> None:
    if not condition:
        raise CluieError(f"{name} is {value!r}; expected {expected}")

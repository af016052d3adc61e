"""Specs: a plugin's name and its factory's arguments, as in `iid:features=50,noise=student`."""

from __future__ import annotations

import contextlib
import inspect
import math
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from streamlearn.errors import UsageError

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_EXPECTED = {bool: "true or false", int: "a whole number", float: "a number"}
_NAMEABLE = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


def name_in(spec: str) -> str:
    return spec.partition(":")[0].strip()


def parameters_of(factory: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    parameters = inspect.signature(factory).parameters
    return {name: found for name, found in parameters.items() if found.kind in _NAMEABLE}


def arguments_in(spec: str, factory: Callable[..., Any]) -> dict[str, Any]:
    """Parse the arguments in `spec`, converting each as the factory's annotation says."""
    parameters, name = parameters_of(factory), name_in(spec)
    texts: dict[str, str] = {}
    for position, piece in enumerate(filter(str.strip, spec.partition(":")[2].split(","))):
        key, is_named, text = (part.strip() for part in piece.partition("="))
        if not is_named:
            if position >= len(parameters):
                takes = ", ".join(parameters) or "no arguments"
                raise UsageError(f"Too many arguments in {spec!r}: {name} takes {takes}.")
            key, text = list(parameters)[position], key
        if key not in parameters:
            raise UsageError.unknown(f"{name} argument", key, parameters)
        if key in texts:
            raise UsageError(f"{spec!r} gives {key} twice.")
        texts[key] = text
    for key, parameter in parameters.items():
        if key not in texts and parameter.default is parameter.empty:
            raise UsageError(f"{name} needs its argument {key}, as in {name}:{key}=VALUE.")

    hints: dict[str, Any] = {}
    with contextlib.suppress(NameError, TypeError):
        hints = get_type_hints(factory)
    return {
        key: _convert(text, hints.get(key, type(parameters[key].default)), f"{key} in {spec!r}")
        for key, text in texts.items()
    }


def _convert(text: str, hint: Any, role: str) -> Any:
    options = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    if not any(option in (*_EXPECTED, str) or get_origin(option) is Literal for option in options):
        options = (float, str)
    choices = {
        str(choice): choice
        for option in options
        if get_origin(option) is Literal
        for choice in get_args(option)
    }
    if text in choices:
        return choices[text]
    for option in options:
        with contextlib.suppress(ValueError, KeyError, OverflowError):
            return _parse(text, option)
    if NoneType in options and text.lower() == "none":
        return None
    if choices:
        raise UsageError.unknown(f"value for {role}:", text, choices)
    expected = " or ".join(_EXPECTED[option] for option in options if option in _EXPECTED)
    raise UsageError(f"{role} must be {expected}, not {text!r}.")


def _parse(text: str, kind: Any) -> Any:
    if kind is str:
        return text
    if kind is bool:
        return _BOOLEANS[text.lower()]
    number = float(text)
    if kind is float and not math.isnan(number):
        return number
    if kind is int and number == int(number):
        return int(text) if text.isdecimal() else int(number)
    raise ValueError(text)

"""Flags that several commands share."""

import functools
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, get_origin

from typer import Option

from nextclick import options
from nextclick.options import ListOptions, is_list

Command = Callable[..., None]
Given = dict[str, Any]

DEFAULT_STORE = Path("models")
Store = Annotated[
    Path, Option(envvar="NEXTCLICK_STORE", metavar="DIR", help="The folder of model versions.")
]
VersionName = Annotated[
    str | None, Option("--version", metavar="V", help="A version other than the live one.")
]
Device = Annotated[
    options.Device,
    Option(envvar="NEXTCLICK_DEVICE", help="Where the model runs; auto takes a CUDA card if any."),
]
ExcludeSeen = Annotated[
    options.ExcludeSeen, Option(help="Which of the session's own items to leave out.")
]
Json = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]


def flag_group(name: str, flags: Mapping[str, Any]) -> Callable[[Command], Command]:
    """Add flags, given as annotations, to a command. Those set arrive as the dict `name`."""

    def add_flags(command: Command) -> Command:
        @functools.wraps(command)
        def gather(**arguments: Any) -> None:
            values = {flag: arguments.pop(flag) for flag in flags}
            given = {flag: value for flag, value in values.items() if value is not None}
            command(**arguments, **{name: given})

        signature = inspect.signature(command)
        parameters = [own for own in signature.parameters.values() if own.name != name] + [
            inspect.Parameter(flag, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for flag, kind in flags.items()
        ]
        gather.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        gather.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return gather

    return add_flags


def _list_flag(name: str) -> Any:
    """A flag for one of `ListOptions`. One that holds a list is given once for each entry."""
    field = ListOptions.model_fields[name]
    spelling = {"k": "-k", "categories": "--category", "candidates": "--candidate"}
    flag = spelling.get(name, f"--{name.replace('_', '-')}")
    kind: Any = field.annotation
    if is_list(kind):
        return Annotated[list[str] | None, Option(flag, help=f"{field.description} Repeatable.")]
    if get_origin(kind) is dict:
        return Annotated[str | None, Option(flag, metavar="JSON", help=field.description)]
    if field.default is True:
        flag = f"{flag}/--no-{flag[2:]}"
    default = f" [default: {field.default}]" if field.default else ""
    plain = str if name == "placement" else kind
    return Annotated[plain | None, Option(flag, help=f"{field.description}{default}")]


list_flags = flag_group("options", {name: _list_flag(name) for name in ListOptions.model_fields})

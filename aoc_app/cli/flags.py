"""Makes a command's options from the fields of a config."""

import inspect
from collections.abc import Callable, Container
from dataclasses import Field, fields
from types import GenericAlias
from typing import Annotated, Any, get_args

import typer

from aoc_app.core.settings.flags import DataFlags, option

Command = Callable[..., None]


def _parameter(field: Field[Any]) -> inspect.Parameter:
    flag, of_data = field.metadata["flag"], hasattr(DataFlags, field.name)
    kind: Any = GenericAlias(list, get_args(field.type)[0]) if field.default == () else field.type
    about = typer.Option(
        *([option(field.name)] if field.default is False else []),  # it needs no --no- form
        help=flag.help,
        metavar=flag.metavar,
        rich_help_panel="Reading data" if of_data else None,
        show_default=False,
    )
    return inspect.Parameter(
        field.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[kind | None, about],
    )


def with_flags(
    config: type[DataFlags], only: Container[str] | None = None
) -> Callable[[Command], Command]:
    """For a command that takes `**flags`. A flag that was not given is None there."""
    added = [_parameter(field) for field in fields(config) if not only or field.name in only]

    def decorate(command: Command) -> Command:
        *own, _ = inspect.signature(command, eval_str=True).parameters.values()
        named = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in own]
        vars(command)["__signature__"] = inspect.Signature([*added, *named])
        return command

    return decorate

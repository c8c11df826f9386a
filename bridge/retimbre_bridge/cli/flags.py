"""The settings table as a command's flags."""

import inspect
from collections.abc import Callable, Iterable
from typing import Annotated, Any, TypeVar

import typer

from retimbre.settings import SETTINGS, Setting

Command = TypeVar("Command", bound=Callable[..., None])


def _parameter(setting: Setting) -> inspect.Parameter:
    """Values arrive as text, so that the table's own check words the error."""
    kind: Any
    if setting.kind is bool:
        kind = Annotated[bool | None, typer.Option(f"--{setting.flag}/--no-{setting.flag}", help=setting.help)]
    elif setting.reader:
        option = typer.Option(f"--{setting.flag}", metavar=setting.span, help=f"{setting.help} Repeat it for more.")
        kind = Annotated[list[str] | None, option]
    else:
        usual = "" if setting.default is None else f"; default {setting.default}"
        described = f"{setting.help} ({setting.span}{usual})"
        metavar = "NAME" if setting.kind is str else "N"
        kind = Annotated[str | None, typer.Option(f"--{setting.flag}", metavar=metavar, help=described)]
    return inspect.Parameter(setting.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)


def with_settings(command: Command, settings: Iterable[Setting] = SETTINGS.values()) -> Command:
    """Put a flag for each of these rows of the settings table in the place of a command's `**settings`."""
    signature = inspect.signature(command)
    parameters = [*list(signature.parameters.values())[:-1], *map(_parameter, settings)]
    command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command

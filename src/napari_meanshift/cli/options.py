"""Options made from a `Parameters` model, and the options that several commands share."""

import inspect
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from pydantic.fields import FieldInfo

from napari_meanshift.cli.console import say
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.parameters import Mark, Parameters
from napari_meanshift.core.record import recorded_values
from napari_meanshift.core.units import in_pixels, split_length

Command = Callable[..., None]

_ESTIMATED_FROM = {
    "dark": {"diameter", "min_size", "spots", "threshold", "noise_floor"},
    "diameter": {"min_size", "spots", "threshold", "noise_floor"},
    "grouping": {"merge", "finest"},
}
"""The estimates that lose their meaning when a parameter changes."""

Output = Annotated[Path, typer.Option("--output", "-o", help="The file to write.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace outputs that exist.")]
_ParamsFile = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help="Take the parameters from an earlier result, or from its record saved as JSON. "
        "Options given here win.",
        rich_help_panel="Parameters",
    ),
]


@dataclass(frozen=True)
class Settings:
    """The parameters that the user set, by option or by --params. Lengths may carry a unit."""

    model: type[Parameters]
    given: dict[str, Any]
    chosen: tuple[str, ...] = ()
    """The names of those that were typed, now or for the run of --params, and not estimated."""

    def values(self, spacing: Sequence[float] | None = None, units: Any = None) -> dict[str, Any]:
        """Keywords for the Python function, with lengths in the pixels of one image."""
        return {
            name: in_pixels(value, spacing, units) if _is_length(self.model, name) else value
            for name, value in self.given.items()
        }


def parameter_options(model: type[Parameters]) -> Callable[[Command], Command]:
    """Replace a command's `settings: Settings` by --params and an option for each field."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_settings(params: Path | None, **options: Any) -> None:
            typed = {name: options.pop(name) for name in model.model_fields}
            command(settings=_settings(model, typed, params), **options)

        added = {name: _option(model, name, field) for name, field in model.model_fields.items()}
        keywords = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for name, kind in {**added, "params": _ParamsFile}.items()
        ]
        return _with_signature(with_settings, command, "settings", keywords)

    return decorate


def option_group(name: str, group: type) -> Callable[[Command], Command]:
    """Replace a command's argument `name` by the options that the dataclass `group` declares."""

    def decorate(command: Command) -> Command:
        fields = inspect.signature(group, eval_str=True).parameters

        @wraps(command)
        def with_group(**options: Any) -> None:
            chosen = group(**{field: options.pop(field) for field in fields})
            command(**{name: chosen}, **options)

        return _with_signature(with_group, command, name, list(fields.values()))

    return decorate


def option_in(panel: str) -> Callable[[str, str], Any]:
    """A maker of options, from a metavar and a help, that --help shows under one heading."""
    return lambda metavar, help: typer.Option(metavar=metavar, help=help, rich_help_panel=panel)


def parse_value(text: str) -> Any:
    """A number, a JSON object, a tuple where the text has commas, or else the text."""
    if text.lstrip().startswith("{"):
        with suppress(ValueError):
            return json.loads(text)
        return text
    if "," in text:
        return tuple(map(parse_value, text.split(",")))
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return text.strip()


def describe(values: dict[str, Any]) -> str:
    """Parameters on one line, for people; the record holds every digit."""
    return " ".join(f"{name}={shown(value)}" for name, value in values.items() if value is not None)


def shown(value: Any, exact: bool = False) -> str:
    """A parameter's value; if `exact`, as `parse_value` reads it back."""
    if isinstance(value, dict):
        return json.dumps(value) if exact else f"({describe(value)})"
    if isinstance(value, list | tuple):
        return ",".join(shown(part, exact) for part in value)
    return f"{value:.5g}" if isinstance(value, float) and not exact else str(value)


def _with_signature(
    wrapper: Any, command: Command, replaced: str, added: list[inspect.Parameter]
) -> Command:
    own = inspect.signature(command, eval_str=True).parameters
    keywords = [
        keyword.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name in own
        for keyword in (added if name == replaced else [own[name]])
    ]
    wrapper.__signature__ = inspect.Signature(keywords)
    wrapper.__annotations__ = {keyword.name: keyword.annotation for keyword in keywords}
    return wrapper


def _is_length(model: type[Parameters], name: str) -> bool:
    return Mark.LENGTH in model.model_fields[name].metadata


def _option(model: type[Parameters], name: str, field: FieldInfo) -> Any:
    """Every option defaults to None, so that only what was typed overrides --params."""
    is_switch = field.annotation in (bool, bool | None)
    metavar, text = "VALUE", field.description or ""
    if get_origin(field.annotation) is Literal:
        metavar = "|".join(map(str, get_args(field.annotation)))
    elif _is_length(model, name):
        metavar, text = "LENGTH", f"{text} Takes a unit too, as in 8um."
    has_default = not (is_switch or field.is_required() or field.default is None)
    option = typer.Option(
        metavar=None if is_switch else metavar,
        help=text,
        show_default=str(field.default) if has_default else False,
        rich_help_panel="Advanced parameters" if Mark.ADVANCED in field.metadata else "Parameters",
    )
    return Annotated[bool | None if is_switch else str | None, option]


def _settings(model: type[Parameters], typed: dict[str, Any], params: Path | None) -> Settings:
    given = {
        k: parse_value(v) if isinstance(v, str) else v for k, v in typed.items() if v is not None
    }
    chosen = set(given)
    if params is not None:
        from napari_meanshift.io.record_files import read_record

        record = read_record(params)
        recorded = {k: v for k, v in recorded_values(record, model).items() if v is not None}
        chosen |= {name for name in recorded if name in record.get("chosen", ())}
        for name in _ESTIMATED_FROM.keys() & given:
            stale = (_ESTIMATED_FROM[name] & recorded.keys()) - chosen
            if stale and given[name] != recorded.get(name, given[name]):
                say(f"With another --{name}, these are estimated anew: {', '.join(sorted(stale))}.")
                recorded = {k: v for k, v in recorded.items() if k not in stale}
        given = recorded | given
    try:
        model.checked(**{name: _unitless(model, name, value) for name, value in given.items()})
    except InputError as error:
        name, _, rest = str(error).partition(" ")
        option = f"--{name.replace('_', '-')}" if name in model.model_fields else name
        raise InputError(f"{option} {rest}") from None
    return Settings(model, given, tuple(sorted(chosen)))


def _unitless(model: type[Parameters], name: str, value: Any) -> Any:
    """A length's number, which can be checked before any image is open."""
    if _is_length(model, name) and isinstance(value, str):
        with suppress(InputError):
            return split_length(value)[0]
    return value

"""The command line. It loads the numerical code only once a command runs, so that --help is quick."""

import inspect
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import causalinfo as ci
from causalinfo.cli.options import (
    Analysis,
    Graph,
    Input,
    Names,
    Output,
    channel_list,
    lag_list,
    option,
    split,
    stated,
)

PairMeasure = Literal[
    "transfer_entropy",
    "directed_information",
    "instantaneous_exchange",
    "mutual_information",
    "granger",
    "decompose",
]

_ESTIMATORS = "gaussian, knn, ksg, kernel, neural, glm or discrete"
_KEYWORD = re.compile(
    r"\b(time|trial|series|ignore|missing|array|dims|sfreq|header|names|skip|decimal|date_format|encoding"
    r"|lags|given|device)=(?!\.\.\.)"
)

app = typer.Typer(
    help="Who drives whom in time series. Lists of names are separated by commas, or the option is repeated.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _command(function: Callable[..., None]) -> Callable[..., None]:
    """Registers a command. A parameter whose type is a dataclass stands for all the options in it."""
    parameters = inspect.signature(function).parameters
    groups: dict[str, Any] = {
        name: each.annotation for name, each in parameters.items() if is_dataclass(each.annotation)
    }

    def gathered(**options: Any) -> None:
        # The shell leaves the ~ of --save=~/net.nc as it is.
        options |= {name: each.expanduser() for name, each in options.items() if isinstance(each, Path)}
        built = {
            name: group(**{field.name: options.pop(field.name) for field in fields(group)})
            for name, group in groups.items()
        }
        function(**built, **options)

    own = [each for name, each in parameters.items() if name not in groups]
    shared = [each for group in groups.values() for each in inspect.signature(group).parameters.values()]
    gathered.__signature__ = inspect.Signature(own + shared)  # type: ignore[attr-defined]
    gathered.__annotations__ = {}
    app.command(function.__name__, help=function.__doc__)(gathered)
    return function


def _print_version(asked: bool) -> None:
    if asked:
        print(ci.__version__)
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    pass


@_command
def compare(
    graph: Graph,
    analysis: Analysis,
    data: Input,
    output: Output,
    *,
    estimator: Annotated[
        Names, option(f"Some of {_ESTIMATORS}.", "NAMES", "--estimators", "--estimator")
    ] = None,
    report: Annotated[Path | None, option("Write one self-contained HTML page.", "PATH")] = None,
) -> None:
    """Every link by every estimator that suits the data."""
    output.check(data, report)
    series = data.read()
    comparison = graph.run(ci.compare, series, analysis.keywords(series) | {"estimators": split(estimator)})
    output.deliver(comparison, report)


@_command
def network(
    graph: Graph,
    analysis: Analysis,
    data: Input,
    output: Output,
    *,
    estimator: Annotated[str, option(f"auto, {_ESTIMATORS}.", "NAME")] = "auto",
) -> None:
    """The causality graph by one estimator."""
    output.check(data)
    series = data.read()
    output.deliver(graph.run(ci.network, series, analysis.keywords(series) | {"estimator": estimator}))


@_command
def test(
    analysis: Analysis,
    data: Input,
    output: Output,
    *,
    source: Annotated[list[str], option("The driving channel or block.", "NAMES")],
    target: Annotated[list[str], option("The driven channel or block.", "NAMES")],
    measure: Annotated[PairMeasure, option("What to estimate.")] = "transfer_entropy",
    estimator: Annotated[str | None, option(f"auto, {_ESTIMATORS}.", "NAME")] = None,
    source_lags: Annotated[Names, option("The source's exact lags.", "LAGS")] = None,
    target_lags: Annotated[Names, option("The target's exact lags.", "LAGS")] = None,
) -> None:
    """One link, from a source to a target."""
    output.check(data)
    series, verb = data.read(), getattr(ci, measure)
    own = {
        "estimator": estimator,
        "source_lags": lag_list(source_lags),
        "target_lags": lag_list(target_lags),
    }
    keywords = analysis.keywords(series) | stated(own)
    for name in keywords.keys() - inspect.signature(verb).parameters.keys():
        raise ValueError(f"--measure {measure} takes no --{name.replace('_', '-')}.")
    output.deliver(verb(series, channel_list(source, series), channel_list(target, series), **keywords))


def _one_line(error: Exception) -> str:
    """The library's messages name keywords, which are options here."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    message = error.format_message() if hasattr(error, "format_message") else str(error)
    return _KEYWORD.sub(lambda match: f"--{match[1].replace('_', '-')}=", " ".join(message.split()))


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command and returns its exit status: 0, 2 for bad input, or 130 after Ctrl-C."""
    arguments = sys.argv[1:] if arguments is None else arguments
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        return app(list(arguments) or ["--help"], prog_name="causalinfo", standalone_mode=False) or 0
    except (typer.TyperException, ValueError, OSError) as error:
        print(f"causalinfo: {_one_line(error)}", file=sys.stderr)
        return 2

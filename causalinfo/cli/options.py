"""The options that commands share, in groups, and their meaning for the library."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import causalinfo as ci

NetworkMeasure = Literal["transfer_entropy", "directed_information", "instantaneous_exchange"]
Names = list[str] | None


def option(text: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar)


@dataclass(kw_only=True)
class Analysis:
    given: Annotated[Names, option("Channels to condition on, or 'rest'.", "NAMES")] = None
    lags: Annotated[str, option("The order, or 'auto'.", "N")] = "auto"
    max_lags: Annotated[int | None, option("The ceiling of the automatic order.", "N")] = None
    side: Annotated[Literal["past", "present"], option("How far the given channels are taken.")] = "past"
    test: Annotated[str, option("'auto', 'none', or a textbook test such as 'f'.", "NAME")] = "auto"
    surrogates: Annotated[str | None, option("Test against these, such as 'shift'.", "METHOD")] = None
    resamples: Annotated[int | None, option("How many surrogates.", "N")] = None
    evoked: Annotated[Literal["remove", "keep"], option("What aligned trials all share.")] = "remove"
    background: Annotated[Literal["auto", "none"], option("What the clock predicts: find it, or not.")] = (
        "auto"
    )
    periods: Annotated[Names, option("Seasons to declare, in samples.", "LENGTHS")] = None
    lines: Annotated[Names, option("Hum to declare, in Hz.", "FREQUENCIES")] = None
    seed: Annotated[int | None, option("The seed of all random draws.", "N")] = None
    jobs: Annotated[int | None, option("Threads; all cores by default.", "N")] = None
    device: Annotated[str, option("'auto', 'cpu' or 'cuda'.", "NAME")] = "auto"
    progress: Annotated[bool | None, option("A bar; by default only on a terminal.")] = None

    def keywords(self, series: "ci.TimeSeries") -> dict[str, Any]:
        """Only what was asked for, so that each function keeps its own defaults."""
        keywords = {
            "given": "rest" if self.given == ["rest"] else channel_list(self.given, series),
            "lags": self._lags(),
            "side": None if self.side == "past" else self.side,
            "evoked": self.evoked,
            "rng": self.seed,
            "n_jobs": self.jobs,
            "device": None if self.device == "auto" else self.device,
            "progress": self.progress,
        }
        return stated(keywords) | {"test": self._test(), "background": self._background()}

    def _background(self) -> "str | ci.Background | None":
        periods, lines = (
            [float(each) for each in split(typed) or ()] for typed in (self.periods, self.lines)
        )
        if not periods and not lines:
            return None if self.background == "none" else self.background
        if self.background == "none":
            raise ValueError("--periods and --lines declare a background, which --background none turns off.")
        return ci.Background(periods=periods, lines=lines)

    def _lags(self) -> "int | ci.Lags | None":
        if self.lags == "auto":
            return None if self.max_lags is None else ci.Lags(max=self.max_lags)
        if not self.lags.isdecimal() or self.max_lags is not None:
            raise ValueError(f"--lags is {self.lags!r}. Give 'auto', or a whole number without --max-lags.")
        return int(self.lags)

    def _test(self) -> "str | ci.Surrogates | None":
        if self.surrogates is None and self.resamples is not None:
            raise ValueError("--resamples counts surrogates. Say which with --surrogates, such as 'shift'.")
        if self.surrogates is None:
            return None if self.test == "none" else self.test
        if self.test != "auto":
            raise ValueError("Give --test or --surrogates, not both.")
        return ci.Surrogates(self.surrogates, **stated({"n_resamples": self.resamples}))


@dataclass(kw_only=True)
class Graph:
    measure: Annotated[NetworkMeasure, option("What to estimate.")] = "transfer_entropy"
    channels: Annotated[Names, option("The nodes; by default all that are not given.", "NAMES")] = None
    conditional: Annotated[
        bool, option("Condition on the other nodes.", None, "--conditional/--pairwise")
    ] = True
    coupling: Annotated[bool, option("Estimate the instantaneous edges too.")] = True
    alpha: Annotated[float, option("The level of the tests.", "P")] = 0.05
    correction: Annotated[str, option("fdr, holm, bonferroni, max or none.", "NAME")] = "fdr"
    scheduler: Annotated[str | None, option("Run on this Dask cluster.", "ADDRESS")] = None
    checkpoint: Annotated[Path | None, option("Keep finished work here, to resume.", "PATH")] = None

    def run(self, verb: Callable[..., Any], series: "ci.TimeSeries", keywords: dict[str, Any]) -> Any:
        with _cluster(self.scheduler) as client:
            return verb(
                series,
                measure=self.measure,
                channels=channel_list(self.channels, series),
                conditional=self.conditional,
                coupling=self.coupling,
                alpha=self.alpha,
                correction=None if self.correction == "none" else self.correction,
                checkpoint=self.checkpoint,
                **keywords | stated({"n_jobs": client}),
            )


@dataclass(kw_only=True)
class Input:
    file: Annotated[
        Path | None,
        typer.Argument(help="A table, an array file, an EEG/MEG recording, or - for standard input."),
    ] = None
    example: Annotated[bool, option("Use the bundled example in place of a file.", None, "--example")] = False
    time: Annotated[str | None, option("The time column, if it is not found.", "NAME")] = None
    trial: Annotated[Names, option("The columns that label the trials.", "NAMES")] = None
    series: Annotated[Names, option("The columns that name the series of a long table.", "NAMES")] = None
    ignore: Annotated[Names, option("Columns to leave out.", "NAMES")] = None
    missing: Annotated[Names, option("What stands for a missing sample, such as -99.9.", "VALUES")] = None
    array: Annotated[str | None, option("The array or sheet, if there are several.", "NAME")] = None
    dims: Annotated[str | None, option("The axes, such as channel,time for a wide table.", "ORDER")] = None
    sfreq: Annotated[float | None, option("The sampling rate, which overrules the file's.", "HERTZ")] = None
    kind: Annotated[Names, option("continuous, count or symbol.", "[CHANNEL=]KIND")] = None
    stimuli: Annotated[Names, option("The channels that the experimenter set.", "NAMES")] = None
    header: Annotated[int | None, option("The row of the names, from 1; 0 if none.", "ROW")] = None
    names: Annotated[str | None, option("Names for the first columns, such as year,month.", "NAMES")] = None
    skip: Annotated[str | None, option("Rows to leave out, such as 2,9-208,486-.", "ROWS")] = None
    decimal: Annotated[str | None, option("'.' or ',', where the cells leave a doubt.", "MARK")] = None
    date_format: Annotated[str | None, option("Such as %d/%m/%Y.", "FORMAT")] = None
    encoding: Annotated[str | None, option("That of a text file, if not UTF-8.", "NAME")] = None

    def read(self) -> "ci.TimeSeries":
        if self.example == (self.file is not None):
            raise ValueError("Give one FILE, or --example to try the bundled data.")
        if self.file is None:
            return ci.TimeSeries(ci.simulate.example())
        as_typed = (
            "time",
            "array",
            "dims",
            "sfreq",
            "header",
            "names",
            "skip",
            "decimal",
            "date_format",
            "encoding",
        )
        options = {name: getattr(self, name) for name in as_typed}
        # The reader splits lists of columns itself, as it knows which names hold a comma.
        options |= {"trial": self.trial, "series": self.series, "ignore": self.ignore}
        options |= {"missing": self._missing(), "kinds": self._kinds()}
        series = ci.read(self.file, **stated(options))
        return ci.TimeSeries(series, stimuli=channel_list(self.stimuli, series)) if self.stimuli else series

    def _missing(self) -> Names:
        if self.decimal == "," and self.missing:
            return [each.replace(",", ".") for each in self.missing]
        return split(self.missing)

    def _kinds(self) -> str | dict[str, str] | None:
        kinds = {name: kind for name, _, kind in (each.rpartition("=") for each in split(self.kind) or [])}
        if "" in kinds and len(kinds) > 1:
            raise ValueError("Give --kind one KIND for all channels, or CHANNEL=KIND for each.")
        return kinds.get("", kinds or None)


@dataclass(kw_only=True)
class Output:
    as_json: Annotated[bool, option("Print the whole result as JSON.", None, "--json")] = False
    save: Annotated[Path | None, option("Write netCDF, which causalinfo.load reads.", "PATH")] = None
    csv: Annotated[Path | None, option("Write the table.", "PATH")] = None
    plot: Annotated[Path | None, option("Write a figure: .png, .svg or .pdf.", "PATH")] = None

    def check(self, data: Input, report: Path | None = None) -> None:
        """Before the work, so that a slip costs neither the result nor the recording."""
        taken = [data.file.resolve()] if data.file else []
        for path in filter(None, (self.save, self.csv, self.plot, report)):
            if path.is_dir() or not path.parent.is_dir():
                raise ValueError(f"Cannot write {path}: name a file in a folder that exists.")
            if path.resolve() in taken:
                raise ValueError(f"{path} is the input or another output. Choose another name.")
            taken.append(path.resolve())
        if self.plot and self.plot.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise ValueError(f"--plot is {self.plot}. It must end in .png, .svg or .pdf.")

    def deliver(self, result: Any, report: Path | None = None) -> None:
        """Files come first, since a reader such as `head` may close the pipe. A failed one still lets it print."""
        try:
            if self.save:
                result.save(self.save)
            if self.csv:
                result.to_csv(self.csv)
            if report:
                result.report(report)
            if self.plot:
                from causalinfo.plot import save

                save(result, self.plot)
        finally:
            print(json.dumps(result.to_dict(), allow_nan=False) if self.as_json else result, flush=True)


def stated(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def split(typed: Names, whole: Sequence[str] = ()) -> Names:
    """The items of a list option. One of the `whole` names may itself hold a comma."""
    if not typed:
        return None
    return [item.strip() for each in typed for item in ([each] if each in whole else each.split(","))]


def channel_list(typed: Names, series: "ci.TimeSeries") -> list[str | int] | None:
    """A number that is no channel's name is a position."""
    names = split(typed, series.names) or []
    return [int(name) if name.isdecimal() and name not in series.names else name for name in names] or None


def lag_list(typed: Names) -> list[int] | None:
    items = split(typed) or []
    if not all(item.isdecimal() for item in items):
        raise ValueError(f"The lags {','.join(items)!r} must be whole numbers, such as 1,2,25.")
    return [int(item) for item in items] or None


@contextmanager
def _cluster(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise ValueError(
            "--scheduler needs Dask. Install it with `pip install 'dask[distributed]'`."
        ) from None
    with Client(address) as client:
        yield client

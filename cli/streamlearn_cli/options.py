"""Options that several commands share. Importing this loads nothing heavy."""

from __future__ import annotations

import csv
from collections.abc import Callable, Iterable
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from streamlearn.session import DefaultLosses, Reading

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

DEFAULT_LOSS = "abs"
LOSS_FOR_LABELS = "logistic"
LOSS_FOR_CHANCES = "squared"
DEFAULT_MIRROR = "adaptive"
DEFAULT_SOURCE = "iid"
TOP_WEIGHTS = 20
_NEGATED = {"no_intercept": "fit_intercept", "no_average": "average"}
_SETTINGS = ("max_features", "positive", "derive", "l1", "l2", "interval", "exposure", "balanced")
_LISTS = ("drop", "categorical", "numeric", "keep")


def option(*names: str, **settings: Any) -> Decorator:
    """Declare a click option whose help shows its default, if it has one."""
    return click.option(*names, show_default=settings.get("default") is not None, **settings)


def together(*decorators: Decorator) -> Decorator:
    """Combine decorators into one, as if they were stacked in this order."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def given_options() -> frozenset[str]:
    """Give the parameters of the running command that the user set."""
    context, default = click.get_current_context(), click.core.ParameterSource.DEFAULT
    given = (name for name in context.params if context.get_parameter_source(name) != default)
    return frozenset(_NEGATED.get(name, name) for name in given)


def take_reading(options: dict[str, Any], default_source: str | None = DEFAULT_SOURCE) -> Reading:
    """Remove from a command's options those that say what to read."""
    from streamlearn.session import Reading

    # --series shapes the model, and so comes with the settings.
    names = (field.name for field in fields(Reading) if field.name != "series")
    taken = {name: options.pop(name) for name in names if name in options}
    taken |= {name: column_names(taken[name]) for name in _LISTS if name in taken}
    if "seed" not in given_options():
        taken["seed"] = None
    taken["missing"] = taken.get("missing") or None
    return Reading(default_source=default_source, **taken)


def take_settings(options: dict[str, Any], *more: str) -> dict[str, Any]:
    """Remove from a command's options those that shape the model, and the `more` named."""
    flags: dict[str, Any] = {name: not options.pop(flag) for flag, name in _NEGATED.items()}
    flags["series"] = column_names(options.pop("series")) or "auto"
    return flags | {name: options.pop(name) for name in (*_SETTINGS, *more)}


def default_losses() -> DefaultLosses | None:
    """Give the losses that a run may choose among, or None if --loss was given."""
    from streamlearn.session import DefaultLosses

    if "loss" in given_options():
        return None
    return DefaultLosses(DEFAULT_LOSS, LOSS_FOR_LABELS, LOSS_FOR_CHANCES)


def column_names(lists: Iterable[str]) -> list[str]:
    """Split lists of names at commas. A name that holds a comma goes in double quotes."""
    lines = [line for names in lists for line in names.splitlines()]
    return [name.strip() for names in csv.reader(lines, skipinitialspace=True) for name in names]


json_option = option("--json", "as_json", is_flag=True, help="Print one JSON object instead.")
report_option = option("--report", metavar="FILE", help="Write a self-contained HTML page.")
horizon_option = option(
    "--horizon", required=True, metavar="D", help="How far ahead: 14d, 36h, 3mo, or so many steps."
)
mirror_option = option(
    "--mirror",
    default=DEFAULT_MIRROR,
    metavar="SPEC",
    help="The geometry of each update, such as entropy or pnorm:1.2.",
)
save_option = option("--save", metavar="FILE", help="Write the model here.")
format_option = option("--format", metavar="SPEC", help="How to read DATA: csv:separator=tab, say.")
no_intercept_option = option("--no-intercept", is_flag=True, help="Learn no intercept.")
model_options = together(
    option(
        "--derive",
        multiple=True,
        metavar="SPEC",
        help="Add features, such as lag:y,rows=24; or none, for a plain linear model.  "
        "[default: auto]",
    ),
    option(
        "--series",
        multiple=True,
        metavar="COLUMNS",
        help="What tells several time series apart, such as shop; or none.  "
        "[default: found if dates repeat]",
    ),
    option("--l1", default=0.0, metavar="X", help="A penalty that makes weights exactly 0."),
    option("--l2", default=0.0, metavar="X", help="A penalty that shrinks the weights."),
    option(
        "--interval",
        type=float,
        metavar="P",
        help="Also predict a range that holds the target with chance P.",
    ),
    option(
        "--exposure",
        metavar="COLUMN",
        help="For poisson and the like: multiply the predicted rate by this.",
    ),
    option("--balanced", is_flag=True, help="Weigh each label by the inverse of its share."),
    no_intercept_option,
    option(
        "--no-average", is_flag=True, help="Predict with the latest weights, not their average."
    ),
    option(
        "--max-features",
        default=1_000_000,
        type=click.IntRange(min=0),
        metavar="N",
        help="The most weights for words and the values of categories.",
    ),
    option("--positive", metavar="LABEL", help="The positive label.  [default: the greater]"),
)
keep_option = option(
    "--keep", multiple=True, metavar="COLUMNS", help="Copy these into the predictions."
)
joining_options = together(
    option("--time", metavar="COLUMN", help="The column that says when each row came."),
    option(
        "--id", metavar="COLUMN", help="Hold rows with no target until a label with their id comes."
    ),
    option("--wait", metavar="D", help="With --id: give up on a label after 1h, or so many rows."),
    option("--otherwise", metavar="LABEL", help="Learn a row that has waited in vain as this."),
)
order_options = together(
    option(
        "--shuffle/--no-shuffle",
        default=None,
        help="Learn files in a random order, or just as they are.  "
        "[default: in time order, or else shuffled if they are sorted]",
    ),
    option("--passes", type=click.IntRange(min=1), metavar="N", help="Read the files N times."),
    option(
        "--delay", metavar="D", help="Learn each row this much later: 24h, 7d, or a number of rows."
    ),
    joining_options,
)
log_options = together(
    option(
        "--action", metavar="COLUMN", help="In a log of choices, the action. Target: its reward."
    ),
    option("--propensity", metavar="COLUMN", help="The chance that the logged action had."),
)
fault_options = together(
    option(
        "--strict", is_flag=True, help="Stop at the first bad row, or text in a column of numbers."
    ),
    option("--rejects", metavar="FILE", help="Keep the skipped rows here."),
)
missing_option = option(
    "--missing", multiple=True, metavar="TEXT", help="What means no value, in place of NA etc."
)
_extent_options = together(
    option("--rows", type=click.IntRange(min=1), metavar="N", help="Stop after this many rows."),
    option(
        "--seed", default=0, type=click.IntRange(min=0), metavar="N", help="For all that is drawn."
    ),
)
# For the commands that use a saved model, which have no default source.
input_options = together(
    click.argument("data", nargs=-1),
    option("--source", metavar="SPEC", help="Read this in place of DATA."),
    _extent_options,
)
data_options = together(
    click.argument("data", nargs=-1),
    option(
        "--source", metavar="SPEC", help=f"Read if there is no DATA.  [default: {DEFAULT_SOURCE}]"
    ),
    _extent_options,
    format_option,
    option("--target", metavar="COLUMN", help="What to predict.  [default: the last column]"),
    option("--weight", metavar="COLUMN", help="The column of sample weights."),
    option("--drop", multiple=True, metavar="COLUMNS", help="Leave these out."),
    option("--categorical", multiple=True, metavar="COLUMNS", help="Read these as categories."),
    option("--numeric", multiple=True, metavar="COLUMNS", help="Read these as numbers."),
    missing_option,
)

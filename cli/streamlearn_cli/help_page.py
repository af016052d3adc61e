"""`--help`: the list of commands, and a command's many options under headings."""

from __future__ import annotations

from typing import Any

import click

from streamlearn_cli.theory.options import THEORY_FLAGS

# An option that is not named here is an everyday one, and comes first.
_GROUPS = {
    "Reading": "source rows seed format weight categorical numeric missing shuffle passes strict",
    "Late targets": "time delay id wait otherwise",
    "Choosing actions": "action propensity simulate-bandit",
    "The model": "mirror step l1 l2 balanced positive no-intercept no-average max-features",
    "Outputs": "json report predictions keep rejects checkpoint-every snapshots",
    "Shards": "workers scheduler",
    "Theory (for guarantees only; learning needs none of these)": THEORY_FLAGS,
}
_HEADINGS = {f"--{name}": heading for heading, names in _GROUPS.items() for name in names.split()}


class Program(click.Group):
    """The root command. It lists each command's whole first sentence, which click would cut."""

    def main(self, *arguments: Any, **options: Any) -> Any:
        """Take the arguments as typed. On Windows, click would expand `*` and `$` in any."""
        return super().main(*arguments, windows_expand_args=False, **options)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        commands = sorted(self.commands.items())
        with formatter.section("Commands"):
            formatter.write_dl([(name, own.get_short_help_str(200)) for name, own in commands])


class GroupedCommand(click.Command):
    """A command whose help lists its options under headings."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {name: [] for name in ("Options", *_GROUPS)}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                groups[_HEADINGS.get(parameter.opts[0], "Options")].append(record)
        for heading, records in groups.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)

"""`--help`, shell completion, and lists that are cut short."""

import re

import pytest
from click.shell_completion import ShellComplete

from streamlearn import UsageError
from streamlearn.phrases import some_of
from streamlearn_cli import main
from support import cli


@pytest.mark.parametrize("name", ["run", "compare", "fit"])
def test_help_lists_each_option_once_with_the_theory_last(name):
    everyday, *_, last = sections = cli(name, "--help").stdout.split("Options:")[1].split("\n\n")
    listed = re.findall(r"^  (?:-h, )?(--[\w-]+)", "\n".join(sections), re.MULTILINE)
    own = [option.opts[0] for option in main.commands[name].params if option.opts[0][0] == "-"]
    assert sorted(listed) == sorted([*own, "--help"])
    assert ("--target " in everyday, "--format" in everyday) == (True, False)
    assert last.startswith("Theory") == ("--regime" in last) == (name != "fit")


@pytest.mark.parametrize(
    ("before", "start", "offered"),
    [
        ([], "se", ("plain", "serve")),
        (["run"], "--che", ("plain", "--checkpoint-every")),
        (["run"], "ho", ("file", "ho")),
        (["run", "--save"], "m", ("file", "m")),
        (["plugins", "check", "--sample"], "m", ("file", "m")),
    ],
)
def test_completion(before, start, offered):
    items = ShellComplete(main, {}, "streamlearn", "").get_completions(before, start)
    assert [(item.type, item.value) for item in items] == [offered]


def test_a_last_name_takes_the_place_of_its_count():
    assert some_of(["north", "south", "east"], 12) == "north, south, east"
    assert some_of(["north", "south", "east", "west"], 12) == "north, south and 2 more"
    assert some_of(["north", "s" * 200], 12) == "north and 1 more"
    assert "more" not in str(UsageError.unknown("column", "z", map(str, range(13))))

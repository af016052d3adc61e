"""The README's example and the guides run as written, and print what they show."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.servers import server

ROOT = Path(__file__).parents[1]
NUMBER = re.compile(r"(?<![\w.])-?\d[\d,]*\.?\d*(?:e[-+]\d+)?(?!\w)")


def parsed(line):
    numbers = [float(number.replace(",", "")) for number in NUMBER.findall(line)]
    return NUMBER.sub("#", line).split(), numbers


def assert_prints(command, shown):
    result = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    printed = list(map(parsed, result.stdout.splitlines()))
    for words, numbers in map(parsed, (line for line in shown if line not in ("...", ""))):
        # The last digits differ from one processor to another.
        assert (words, pytest.approx(numbers, rel=0.05)) in printed, result.stdout


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/guides/*.md"))], ids=lambda p: p.name
)
def test_a_guide(page, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("no_proxy", "localhost")
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    blocks = re.findall(r"^```console\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    steps = re.split(r"^\$ ", "".join(blocks).replace("\\\n", ""), flags=re.MULTILINE)[1:]
    assert steps
    port = None
    with contextlib.ExitStack() as stack:
        for command, *shown in map(str.splitlines, steps):
            if command.startswith("streamlearn serve"):
                arguments = command.removesuffix("--port 8000 &").split()[2:]
                port = stack.enter_context(server(*arguments)).port
            else:
                assert port or "curl" not in command
                assert_prints(
                    command.replace(":8000", f":{port}").replace("curl", "curl -f"), shown
                )

"""The example and the generated packages, installed offline as a user would, and the tutorial."""

import inspect
import json
import os
import re
import shlex
import shutil
import site
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest
from scipy import optimize

import streamlearn
from streamlearn.registry import KINDS
from support import cli

pytest.importorskip("hatchling", reason="packages are built offline, with the hatchling at hand")

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "examples/streamlearn-expectile"
TUTORIAL = ROOT / "docs/tutorial.md"
# Some commands and then some tests, in one process, which saves most of their time.
COMMANDS = """
import json, sys
from pathlib import Path
import pytest
from click.testing import CliRunner
from streamlearn_cli import main
calls = json.loads(sys.argv[1])
results = [CliRunner().invoke(main, call, catch_exceptions=False) for call in calls]
assert not any(result.exit_code for result in results), [result.output for result in results]
Path("outputs.json").write_text(json.dumps([result.stdout for result in results]))
sys.exit(pytest.main(["-q", *sys.argv[2:]]))
"""


def fenced(language):
    text = TUTORIAL.read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def transcript():
    """Each `streamlearn` command of the tutorial, with the output that is shown for it."""
    found = re.findall(r"^\$ streamlearn (.*)\n([^$]*)", "".join(fenced("console")), re.MULTILINE)
    return [(shlex.split(command), output) for command, output in found]


def run(*arguments, folder):
    variables = {**os.environ, "COLUMNS": "80", "PYTHONUTF8": "1", "OPENBLAS_NUM_THREADS": "1"}
    variables["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    result = subprocess.run(
        arguments, cwd=folder, env=variables, capture_output=True, encoding="utf-8", timeout=600
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def environment_with(packages, folder):
    """A new environment's Python, which sees streamlearn and its dependencies through this one."""
    uv, home = shutil.which("uv"), folder / "environment"
    venv.create(home, symlinks=True, with_pip=uv is None)
    python = home / "bin/python"
    [libraries] = home.glob("lib/*/site-packages")
    layers = (f"import site; site.addsitedir({path!r})\n" for path in site.getsitepackages())
    (libraries / "layers.pth").write_text("".join(layers))
    with_uv = [uv, "pip", "install", "--no-cache", "--offline", "--python", python]
    installer = with_uv if uv else [python, "-m", "pip", "install"]
    run(*installer, "--no-index", "--no-build-isolation", *packages, folder=folder)
    return python


def commands_and_tests(python, calls, tests, folder):
    report = run(python, "-c", COMMANDS, json.dumps(calls), *tests, folder=folder)
    return json.loads((folder / "outputs.json").read_text()), report


def test_the_example_is_installed_and_used_as_the_tutorial_says(tmp_path):
    python = environment_with([shutil.copytree(EXAMPLE, tmp_path / "copy")], tmp_path)
    shown = [(command, output) for command, output in transcript() if "new" not in command]
    model = ["--source", "fan", "--loss", "expectile:0.9", "--mirror", "shrink", "--json"]
    exact = ["fit", "--source", "fan", "--solver", "expectile:0.9", "--json"]
    calls = [["plugins", "--json"], ["run", *model], exact, *(command for command, _ in shown)]
    (tmp_path / "copy/tests/test_river.txt").write_text("".join(fenced("pycon")))
    outputs, report = commands_and_tests(python, calls, ["copy/tests"], tmp_path)
    assert "12 passed" in report

    listing, *fits = map(json.loads, outputs[:3])
    offered = {"losses": 1, "features": 1, "sources": 2, "mirrors": 1, "solvers": 1}
    for plural, count in offered.items():
        assert [entry["package"] for entry in listing[plural]].count(EXAMPLE.name) == count
    # The 0.9 expectile of the uniform noise is both the intercept and the slope on x0.
    noise = optimize.brentq(lambda e: 0.9 * (1 - e) ** 2 - 0.1 * (1 + e) ** 2, -1, 1)
    for fit in fits:
        found = [fit["intercept"], *(fit["weights"][name] for name in ("x0", "x1", "x2"))]
        assert found == pytest.approx([noise, noise, 1, 0], abs=0.05)
    for (_, expected), output in zip(shown, outputs[3:], strict=True):
        assert expected in ("", output)


def test_new_packages_install_and_pass_their_own_tests(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = [f"my-{kind}" for kind in KINDS]
    for name, kind in zip(names, KINDS, strict=True):
        assert cli("plugins", "new", name, "--kind", kind).exit_code == 0
    python = environment_with([tmp_path / name for name in names], tmp_path)
    [output], report = commands_and_tests(python, [["plugins", "--json"]], names, tmp_path)
    listing = json.loads(output)
    for name, (plural, _) in zip(names, KINDS.values(), strict=True):
        assert {e["name"]: e["package"] for e in listing[plural]}[name] == f"streamlearn-{name}"
    assert "15 passed" in report


def test_the_tutorial_quotes_the_package():
    texts = [path.read_text() for path in [*EXAMPLE.rglob("*.py"), EXAMPLE / "pyproject.toml"]]
    for block in (*fenced("py"), *fenced("toml")):
        code = re.sub(r"^(import|from) .*\n+", "", block, flags=re.MULTILINE)
        assert any(" ".join(code.split()) in " ".join(text.split()) for text in texts), block


def test_the_tutorial_from_nothing_to_its_counter_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    (new, _), _, (check, _), *_ = transcript()
    assert cli(*new).exit_code == 0
    assert fenced("toml")[0] in Path("expectile/pyproject.toml").read_text()
    module = Path("expectile/src/streamlearn_expectile/__init__.py")
    head, rest = module.read_text().split("def expectile")
    edited = f"{head}{fenced('py')[0]}\n\n{rest[rest.index('@hookimpl') :]}"
    module.write_text(edited)
    assert cli(*check, "--plugin", module).exit_code == 0
    module.write_text(edited.replace("p: 2.0 * tilt", "p: tilt"))
    result = cli(*check, "--plugin", module)
    assert (result.exit_code, fenced("text")[0] in result.stdout) == (1, True), result.stdout


def test_the_templates_are_in_the_wheel(tmp_path):
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, folder=ROOT)
    templates = {path.relative_to(ROOT / "cli").as_posix() for path in ROOT.glob("cli/**/*.jinja")}
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert set() < templates <= set(wheel.namelist())


@pytest.mark.parametrize("contract", ["Request", "Block", "Stream", "Law", "Problem", "Fit"])
def test_the_reference_has_every_member(contract):
    page = (ROOT / "docs/sources.md").read_text(encoding="utf-8")
    section = page.split("# The law\n" if contract == "Law" else f"# {contract}\n")[1].split("\n#")[
        0
    ]
    first_cells = "".join(re.findall(r"^\| (.*?) \|", section, re.MULTILINE))
    members = set(inspect.signature(getattr(streamlearn, contract)).parameters)
    assert set(re.findall(r"`(\w+)", first_cells)) == members

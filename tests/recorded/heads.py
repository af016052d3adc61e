"""The models in `models/heads`: one for each kind of target and of learning, and how to make them.

Each has learnt the first `STOP` rows of `rows.csv`, which must never change.
"""

import contextlib
import io
import json
import pickle
import sys
import tempfile
from pathlib import Path

import pandas as pd

from recorded.stored import command
from streamlearn import load

FOLDER = Path(__file__).parents[1] / "models" / "heads"
STOP = 300
SALES = "--target sales --drop id,busy,chance"
UNDATED = "--target sales --drop id,busy,chance,day"
HEADS = {
    "number": UNDATED,
    "fixed-step": f"{UNDATED} --loss huber --mirror entropy:radius=9 --step 0.01",
    "interval": f"{UNDATED} --interval 0.8",
    "log-link": f"{UNDATED} --loss gamma --exposure staff",
    "two-labels": "--target busy --drop id,sales,chance",
    "many-labels": "--target shop --drop id,chance,day",
    "panel": f"{SALES} --interval 0.8 --derive lag:sales,back=7d",
    "delayed": f"{SALES} --series none --delay 2d",
    "waiting": "--target busy --drop sales,chance --id id --wait 3d --otherwise no",
    "blend": "--target sales --drop id,busy,chance,day,shop,offer --mirror simplex",
    "bandit": "--target sales --drop id,busy,day --action offer --propensity chance",
}
PICKLED = ("number", "two-labels", "bandit")


def write_rows():
    """Write the rows that were learnt as `first.csv`, and the others as `later.csv`."""
    header, *lines = (FOLDER / "rows.csv").read_text().splitlines(keepends=True)
    Path("first.csv").write_text("".join([header, *lines[:STOP]]))
    Path("later.csv").write_text("".join([header, *lines[STOP:]]))


def answers(path):
    return pd.read_csv(io.StringIO(command("predict", path, "later.csv")))


def go_on(path):
    """Learn the whole file, and give the count of rows and the scores."""
    found = json.loads(command("run", FOLDER / "rows.csv", "--resume", path, "--json"))
    return {"rows": found["rows"], "metrics": found["metrics"]}


def store(version):
    """Make the models that this format lacks. The release that writes it must be running."""
    for name, options in HEADS.items():
        if (path := FOLDER / f"v{version}-{name}.json").exists():
            continue
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            write_rows()
            command("run", "first.csv", *options.split(), "--save", "m.sl")
            assert Path("m.sl").read_bytes()[16] == version
            path.with_suffix(".sl").write_bytes(Path("m.sl").read_bytes())
            if name in PICKLED:
                path.with_suffix(".pickle").write_bytes(pickle.dumps(load("m.sl")))
            found = {"answers": answers("m.sl").to_dict("list"), "resumed": go_on("m.sl")}
        path.write_text(json.dumps(found) + "\n")


if __name__ == "__main__":
    store(int(sys.argv[1]))

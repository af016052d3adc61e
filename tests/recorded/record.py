"""Write `answers.json` anew from the streamlearn that is imported.

    PYTHONPATH=tests python -m recorded.record [CASE...]

Record a case again only when its answers are meant to change, and say why in the commit.
"""

import contextlib
import json
import sys
import tempfile
from pathlib import Path

from recorded.cases import CASES
from recorded.doors import DOORS

ANSWERS = Path(__file__).with_name("answers.json")


def record(case):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        parts = DOORS[case.doors[0]](case)
    return [[[round(number, 9) for number in answer] for answer in part] for part in parts]


if __name__ == "__main__":
    answers = json.loads(ANSWERS.read_text()) if sys.argv[1:] else {}
    answers |= {name: record(CASES[name]) for name in sys.argv[1:] or CASES}
    lines = [f"{json.dumps(name)}: {json.dumps(parts)}" for name, parts in answers.items()]
    ANSWERS.write_text("{\n" + ",\n".join(lines) + "\n}\n")

"""The compiled way through large files gives just what the usual way gives."""

import random

import pytest

from streamlearn.inputs import byte_stream
from streamlearn_plugins.sources.csv import fast_path, scanner
from support.csv_files import read

ODD_CELLS = ["", "NA", "NAB", "nan", "-", ".", "1e", "+.5", "5.", "-0", " 7", "1_0", "0x1", "é"]
ODD_CELLS += ['"3"', '"open', "1e999", "1e-320", "0." + "3" * 30, "1,2"]
ODD_LINES = ["", ",,,,,", "1,2", "a,b,t,c,w,y", "Total,1,u,2,3,4", '1,2,"two\nlines",3,4,5']


def number(rng):
    value = rng.gauss(0, 1) * 10.0 ** rng.choice([0, 0, 0, 5, -5, 200, -200])
    return rng.choice([repr(value), f"{value:.6g}", f"{value:.17e}", str(rng.randrange(10**19))])


@pytest.mark.parametrize("seed", range(6))
def test_agrees_with_the_usual_way(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    lines = ["a,b,t,c,w,y"]
    for row in range(900):
        cells = [
            number(rng),
            number(rng),
            rng.choice(["u", "é", ""]),
            number(rng),
            "2",
            number(rng),
        ]
        if row > 100 and rng.random() < 0.03:
            cells[rng.randrange(6)] = rng.choice(ODD_CELLS if row > 600 else ODD_CELLS[:2])
        lines.append(
            rng.choice(ODD_LINES) if row > 100 and rng.random() < 0.01 else ",".join(cells)
        )
    text = "\n".join([*lines, "Total,1,u,2,3,4\n\n"])
    request = rng.choice([{"weight": "w"}, {"carry": ["c"]}, {"labelled": False, "drop": ["y"]}])
    monkeypatch.setattr(byte_stream, "CHUNK_BYTES", rng.randrange(3000, 5000))
    usual = read(tmp_path, text, **request)

    scans, scan = [], scanner.scan
    monkeypatch.setattr(scanner, "scan", lambda *given: scans.append(scan(*given)) or scans[-1])
    monkeypatch.setattr(fast_path, "WORTHWHILE_BYTES", 0)
    monkeypatch.setattr(fast_path, "SMALLEST_CHUNK", 1)
    assert read(tmp_path, text, **request) == usual
    assert sum(len(found.features) for found in scans if found) > 100

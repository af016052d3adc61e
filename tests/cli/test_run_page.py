"""The page of a run, and the histogram behind its residuals."""

import re

import numpy as np
import pytest
from scipy.special import expit

from streamlearn.scoring import Residuals
from support import cli, cli_json
from support.pages import Page


def page_of_run(path, loss="abs"):
    page = path.with_suffix(".html")
    result = cli("run", path, "--loss", loss, "--report", page)
    assert result.exit_code == 0, result.stderr
    return page.read_text(encoding="utf-8")


def test_the_tail_is_exact_however_rare_and_however_it_was_fed():
    errors = np.random.default_rng(0).standard_cauchy(100_000)
    errors[5] = -1e200
    residuals, other = Residuals(), Residuals()
    residuals.add(errors[:777], np.zeros(777))
    other.add(errors[777:], np.zeros(len(errors) - 777))
    residuals += other
    for sign, values in ((1, errors), (-1, -errors), (0, abs(errors))):
        sizes, rows = residuals.tail(sign)
        assert rows.tolist() == (len(values) - np.searchsorted(np.sort(values), sizes)).tolist()
        assert sizes[-1] == pytest.approx(values.max(), rel=0.016)
    for share in (0.5, 0.99, 0.9999):
        exact = np.quantile(abs(errors), share, method="inverted_cdf")
        assert residuals.quantile(share) == pytest.approx(exact, rel=0.016)
    assert residuals.largest == 1e200


def test_calibration_groups_match_sorting_the_rows():
    random = np.random.default_rng(0)
    margins = random.normal(-1, 2, 50_000)
    labels = np.where(random.random(len(margins)) < expit(margins / 2), 1.0, -1.0)
    residuals = Residuals(binary=True)
    residuals.add(1.0 * (labels < 0), margins)
    rows, chances, positives = residuals.groups(10, expit)
    parts = np.split(np.argsort(margins), np.cumsum(rows)[:-1])
    assert rows == pytest.approx([5000] * 10, rel=0.05)
    assert positives.tolist() == [(labels[part] > 0).sum() for part in parts]
    assert chances == pytest.approx([expit(margins[part]).mean() for part in parts], abs=1e-3)


def test_a_regression_page_has_its_sections_and_the_datas_problems(tmp_path):
    rows = [f"{n % 17},<b>{n % 3},{2 * (n % 17) + n % 3}" for n in range(300)]
    rows[100], rows[200], rows[250] = "1,2", "oops,<b>1,4", ",<b>1,4"
    (tmp_path / "data.csv").write_text("\n".join(["<script>x,kind,y", *rows]))
    page = Page(page_of_run(tmp_path / "data.csv"))
    assert not {"script", "b"} & set(page.tags)
    assert {"Learning curve", "baseline", "MAE", "How often errors are large", "<b>2 (33%)"} < set(
        page.texts
    )
    assert page.texts[-6:-1] == ["<script>x", "2", "0.67", "1", "0"]
    assert all(f"line {line}:" in " ".join(page.texts) for line in (102, 202))


@pytest.mark.parametrize(
    ("loss", "axis"), [("logistic", "predicted probability"), ("hinge", "raw score")]
)
def test_a_binary_page_shows_calibration(loss, axis, tmp_path):
    rows = [f"{n % 10},{'yes' if n % 10 + n % 3 > 5 else 'no'}" for n in range(300)]
    (tmp_path / "data.csv").write_text("\n".join(["x,sold", *rows]))
    texts = Page(page_of_run(tmp_path / "data.csv", loss)).texts
    assert {"Calibration", axis, "share with the label 'yes'"} < set(texts)


@pytest.mark.parametrize("rows", ["1,2", "1,0\n2,0\n3,0", "1,1e308\n2,-1.7e308\n" * 30])
def test_odd_runs_get_a_page(rows, tmp_path):
    (tmp_path / "data.csv").write_text(f"x,y\n{rows}")
    assert "Residuals" in Page(page_of_run(tmp_path / "data.csv")).texts


def test_a_column_is_shown_once_by_its_commonest_levels(tmp_path):
    random = np.random.default_rng(0)
    x, towns = random.normal(size=(2, 4000)), random.geometric(0.15, 4000)
    y = np.exp(x[0] / 2 + x[1] / 3 + (towns == 1)) + 50 * (towns > 40)
    rows = [f"{a},{b},town{town},{y}" for a, b, town, y in zip(*x, towns, y, strict=True)]
    (tmp_path / "data.csv").write_text("\n".join(["a,b,town,y", *rows]))
    texts = Page(page_of_run(tmp_path / "data.csv")).texts
    assert "<linear>" in str(cli_json("run", tmp_path / "data.csv")["terms"])
    assert "<linear>" not in " ".join(texts)
    assert "Weights" not in texts
    levels = [text.split()[0] for text in texts if re.fullmatch(r"town\d+ \(.*%\)", text)]
    assert (len(levels), levels[:2]) == (15, ["town1", "town2"])
    assert not re.search(r"town[4-9]\d", " ".join(texts))

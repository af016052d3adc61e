"""The checks of sources and solvers pass right plugins, and each catches a wrong one."""

import itertools
import json
import math
import unittest
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest

from streamlearn import Block, Categories, Fit, Law, Solver, Source, Stream
from streamlearn.checks import check_solver, check_source
from streamlearn.checks.results import CheckOptions
from streamlearn.checks.suite import run_checks
from streamlearn.registry import installed_registry
from streamlearn_plugins.sources.synthetic import iid, markov

GENERATORS = [
    "iid:3",
    "iid:3,inputs=pareto,noise=pareto,tail=1.2",
    "markov:0.5,3",
    "markov:features=2,matrix=0.9 0.1/0.2 0.8",
    "river",
    "river:Phishing",
]
FORMATS = ["arff", "csv", "excel", "jsonl", "libsvm", "parquet", "vw"]
SOLVERS = ["lad", "lad:0.9,ridge=1,radius=1", "truncated"]


def outcome(kind, plugin, check, **options):
    results = run_checks(kind, plugin, CheckOptions(**options), only={check})
    return next(result for result in results if result.check == check)


def passed(results):
    return {result.check for result in results if result.status == "passed"}


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    rows = [{"a": row % 17 / 4, "town": "xé"[row % 2], "y": row % 5} for row in range(200)]
    pl.DataFrame(rows).write_csv(folder / "rows.csv")
    pl.DataFrame(rows).write_parquet(folder / "rows.parquet")
    pd.DataFrame(rows).to_excel(folder / "rows.xlsx", engine="openpyxl", index=False)
    (folder / "rows.xlsx").rename(folder / "rows.excel")
    for suffix, line in {
        "jsonl": json.dumps,
        "libsvm": "{0[y]} 1:{0[a]} 7:1".format,
        "vw": "{0[y]} | a:{0[a]} {0[town]}".format,
        "pairs": "{0[a]} {0[y]}".format,
    }.items():
        (folder / f"rows.{suffix}").write_text("".join(f"{line(r)}\n" for r in rows), "utf-8")
    header = "@relation r\n@attribute a real\n@attribute town string\n@attribute y real\n@data\n"
    body = pl.DataFrame(rows).write_csv(include_header=False)
    (folder / "rows.arff").write_text(header + body, "utf-8")
    return folder


def test_the_specs_cover_every_built_in():
    for kind, specs in ("source", [*GENERATORS, *FORMATS, "kafka"]), ("solver", SOLVERS):
        offers = installed_registry().offers[kind]
        built_in = {offer.name for offer in offers if offer.package == "streamlearn"}
        assert built_in == {spec.partition(":")[0] for spec in specs}


@pytest.mark.parametrize("spec", GENERATORS)
def test_built_in_generators_pass(spec):
    law = set() if "river" in spec else {"split", "sizes", "dependence", "best model"}
    usual = {"opens", "repeatable", "resumable", "length", "saves and resumes"}
    assert passed(check_source(spec)) == usual | law


def test_a_source_that_draws_on_a_file_passes(samples):
    assert "best model" in passed(check_source(f"iid:file={samples / 'rows.csv'}"))


@pytest.mark.parametrize("name", FORMATS)
def test_built_in_formats_pass(name, samples):
    results = check_source(name, sample=samples / f"rows.{name}")
    assert passed(results) >= {"repeatable", "file format", "saves and resumes"}


def no_server(request):
    raise ConnectionRefusedError("nobody is listening")


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("csv", "needs a sample"),
        ("kafka", "needs its argument topic"),
        ("kafka:sales", "brokers' address"),
        (Source(open=no_server), "needs a server"),
    ],
)
def test_a_source_that_cannot_be_read_is_skipped(source, reason):
    with pytest.raises(unittest.SkipTest, match=reason):
        check_source(source)


def line(x):
    return Block(numbers=x[:, None], names=["x"], target=2 * x)


def drawing(draw, **fields):
    """A source of `draw(request)`."""
    return Source(open=lambda request: Stream(blocks=[line(draw(request))], target="y", **fields))


def uniform(request):
    return np.random.default_rng(request.seed).uniform(-1, 1, 900)


def queue(position=lambda start, rows: start + rows):
    """It has no end, and fills one array again for each block."""

    def blocks(start):
        x = np.empty(100)
        for first in itertools.count(start, len(x)):
            x[:] = np.sin(first + np.arange(len(x)))
            yield line(x)

    def open_queue(request):
        start = request.position or 0
        return Stream(blocks=blocks(start), target="y", position=lambda rows: position(start, rows))

    return Source(open=open_queue)


def test_an_endless_queue_passes():
    assert passed(check_source(queue())) >= {"repeatable", "resumable", "saves and resumes"}


def test_a_law_may_cover_labels_and_categories():
    def open_labels(request):
        codes = np.random.default_rng(request.seed).integers(2, size=(2, 900))
        town, target = Categories(codes[0], ["a", "b"]), Categories(codes[0] & codes[1], "ny")
        law = Law(names=["t=a", "t=b"], feature_size=lambda q, r: 1, target_size=lambda r: 1)
        return Stream(blocks=[Block(categories={"t": town}, target=target)], target="y", law=law)

    results = check_source(Source(open=open_labels))
    assert "binary" in results[0].detail
    assert passed(results) >= {"sizes", "dependence", "saves and resumes"}


def altered(source, law=None, **fields):
    def open_altered(request):
        stream = source.open(request)
        return replace(stream, law=replace(stream.law, **law or {}), **fields)

    return Source(open=open_altered)


def by_columns(request):
    return np.random.default_rng(request.seed).random((2, request.rows))[1]


UNSEEDED = np.random.default_rng(0)
IID, STICKY = iid(3), markov(0.9, 3)


@pytest.mark.parametrize(
    ("check", "wrong", "evidence"),
    [
        ("opens", Source(open=lambda request: []), "must return a Stream, not list"),
        ("opens", Source(open=lambda request: Stream(blocks=[({}, 1)], target="y")), "not tuple"),
        ("opens", Source(open=lambda request: Stream(blocks=[], target="y")), "no rows"),
        ("opens", drawing(lambda request: np.full(9, np.nan)), "has a target"),
        ("opens", drawing(lambda request: 1 / 0), "zero (test_checks_data.py, line"),
        ("opens", queue(lambda start, rows: {rows}), "JSON cannot hold"),
        ("repeatable", drawing(lambda request: UNSEEDED.random(9)), "seed 0, row 1 is (target="),
        ("repeatable", Source(open=lambda r: IID.open(replace(r, seed=5))), "seeds 0 and 1"),
        ("resumable", drawing(by_columns), "Asked for 667 rows"),
        ("resumable", queue(lambda start, rows: rows - 1), "position 149, row 151"),
        ("resumable", queue(lambda start, rows: rows % 100), "position 50, row 151"),
        ("length", drawing(uniform, rows=901), "is 901, but it gave 900."),
        ("length", drawing(uniform, rows=899), "is 899, but it gave 900 or more"),
        ("length", drawing(uniform, progress=lambda: 100.0), "progress() is 100"),
        ("split", replace(IID, split=lambda r, count: [{"rows": 500}] * 4), "it gave 4"),
        ("split", replace(IID, split=lambda r, count: [{"rows": 900}] * 2), "1,800 rows in all"),
        ("split", replace(IID, split=lambda r, count: [{"rows": 1000}] * 2), "the same rows"),
        ("split", replace(IID, split=lambda r, count: [lambda: 0]), "pickle"),
        ("sizes", altered(IID, {"names": ["x0", "x1"]}), "'x2', which is not in Law.names"),
        ("sizes", altered(IID, {"feature_size": lambda q, r: 1.0}), "the ℓ2 norm of x is"),
        ("sizes", altered(IID, {"target_size": lambda r: 1.0}), "target_size(inf) is 1, but"),
        ("sizes", altered(IID, {"target_size": lambda r: 0.1 * r}), "root mean square of |y|"),
        ("dependence", altered(STICKY, {"witness": None}), "must be independent"),
        ("dependence", altered(STICKY, {"witness": lambda eps: (2, eps)}), "2 rows later"),
        ("dependence", altered(STICKY, {"witness": lambda eps: (50, 0.2)}), "distance from 0"),
        ("best model", altered(IID, {"best": lambda loss: ([1.0], 0.0)}), "1 weights for 3"),
        (
            "best model",
            altered(
                IID, {"best": lambda loss: (np.ones(3), 0), "best_loss": None}, excess_risk=None
            ),
            "is beaten by",
        ),
        ("best model", altered(IID, {"best_loss": lambda loss: (0.01, math.inf)}), "best_loss is"),
        ("best model", altered(IID, excess_risk=lambda loss, w, b: 0.0), "excess_risk is 0 for"),
        ("saves and resumes", queue(lambda start, rows: 0), "Row 151 was predicted"),
    ],
)
def test_a_wrong_source_is_caught(check, wrong, evidence):
    result = outcome("source", wrong, check)
    assert (result.status, evidence in result.detail) == ("failed", True), result


def pairs(joined, **fields):
    def open_pairs(request):
        texts = [b"".join(request.chunks)] if joined else request.chunks
        rows = [cells for t in texts for row in t.splitlines() if len(cells := row.split()) == 2]
        return Stream(blocks=[line(np.array(rows, float)[:, 0])], target="y")

    return Source(open=open_pairs, **{"suffixes": (".pairs",), **fields})


@pytest.mark.parametrize(
    ("source", "status", "evidence"),
    [
        (pairs(True), "passed", "same rows"),
        (pairs(False), "failed", "chunks that end anywhere, row"),
        (pairs(True, suffixes=("pairs",)), "failed", "matches no file"),
        (pairs(True, suffixes=".pairs"), "failed", "must be a tuple"),
        (pairs(True, recognises=lambda head: b"," in head), "failed", "recognises is false"),
    ],
)
def test_a_file_format(source, status, evidence, samples):
    result = outcome("source", source, "file format", sample=str(samples / "rows.pairs"))
    assert (result.status, evidence in result.detail) == (status, True), result


def test_the_parts_of_a_file_must_be_its_rows(samples):
    twice = pairs(True, split=lambda request, count: [1, 2])
    result = outcome("source", twice, "split", sample=str(samples / "rows.pairs"))
    assert (result.status, "row 201 is (absent)" in result.detail) == ("failed", True)


@pytest.mark.parametrize("spec", SOLVERS)
def test_built_in_solvers_pass(spec):
    assert [r.check for r in check_solver(spec) if r.status != "passed"] == ["compiles"]


def least_squares(problem, solve=lambda X, y: np.linalg.lstsq(X, y)[0]):
    ones = np.ones(len(problem.y))
    roots = ones if problem.sample_weight is None else np.sqrt(problem.sample_weight)
    X = np.column_stack([problem.X, ones][: 1 + problem.fit_intercept])
    fitted = solve(X * roots[:, None], problem.y * roots)
    columns = problem.X.shape[1]
    return Fit(weights=fitted[:columns], intercept=fitted[columns:].sum())


def squaring(problem):
    weights = problem.sample_weight
    return least_squares(replace(problem, sample_weight=None if weights is None else weights**2))


def doubling_in_place(problem):
    problem.X[:] *= 2
    fit = least_squares(problem)
    return replace(fit, weights=2 * fit.weights)


def restoring(problem):
    fit = doubling_in_place(problem)
    problem.X[:] /= 2
    return fit


def normal_equations(X, y):
    return np.linalg.solve(X.T @ X, X.T @ y)


@pytest.mark.parametrize(
    ("check", "solve", "evidence"),
    [
        ("known fit", lambda p: least_squares(p).weights, "a Fit, not ndarray"),
        ("known fit", lambda p: Fit(weights=np.zeros(4)), "shape (4,), not (3,)"),
        ("known fit", lambda p: least_squares(replace(p, X=p.X / p.X.std(0))), "it gave the"),
        ("known fit", lambda p: replace(least_squares(p), intercept=0.0), "the intercept 0."),
        ("known fit", lambda p: p.X @ p.y, "refused the problem: ValueError: matmul"),
        ("no intercept", lambda p: least_squares(replace(p, fit_intercept=True)), "false"),
        ("sample weights", lambda p: least_squares(replace(p, sample_weight=None)), "weight 0"),
        ("sample weights", squaring, "4 times instead"),
        ("awkward problems", lambda p: least_squares(p, normal_equations), "Given constant col"),
        ("rows unchanged", doubling_in_place, "changed problem.X[0]"),
        ("rows unchanged", restoring, "read-only"),
        (
            "repeatable",
            lambda p: least_squares(replace(p, y=p.y + UNSEEDED.normal(0, 0.01, len(p.y)))),
            "differs by",
        ),
        ("saves and resumes", lambda p: replace(least_squares(p), objective=1j), "cannot hold"),
        ("saves and resumes", lambda p: replace(least_squares(p), guarantee={}), "bound, delta"),
    ],
)
def test_a_wrong_solver_is_caught(check, solve, evidence):
    with pytest.raises(AssertionError, match=f"failed 1 check.\n{check}: ") as failure:
        check_solver(Solver(solve=solve))
    assert evidence in str(failure.value)


def test_what_a_solver_refuses_is_skipped():
    def solve(problem):
        if problem.sample_weight is not None:
            raise ValueError("It takes no sample weights.")
        return least_squares(problem)

    [result] = [r for r in check_solver(Solver(solve=solve)) if r.check == "sample weights"]
    assert (result.status, "takes no sample weights" in result.detail) == ("skipped", True)

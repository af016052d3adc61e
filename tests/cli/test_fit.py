"""`streamlearn fit`, and the uses of the model that it saves."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.covariance import MinCovDet
from sklearn.linear_model import LinearRegression, QuantileRegressor

from streamlearn import BatchRegressor, Block, load
from streamlearn.batch import dataset
from streamlearn.batch.distances import robust_distances
from streamlearn.model.free_memory import available_memory
from support import cli, cli_json, linear_rows
from support.pages import Page

BAD_ROWS = list(range(7, 400, 20))


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def homes(rows=400, seed=0, bad=BAD_ROWS):
    """In the `bad` rows the area is in square feet, so they are leverage points."""
    random = np.random.default_rng(seed)
    area = random.uniform(40, 140, rows)
    town = random.choice(["south", "north", "east"], rows, p=[0.5, 0.3, 0.2])
    age = random.uniform(0, 5, rows)
    price = 5 + 2 * area + 30 * (town == "north") - 10 * (town == "east") - age
    area[bad] *= 10.76
    age[::9] = np.nan
    price += random.normal(size=rows)
    return pd.DataFrame({"area": area, "town": town, "age": age, "price": price})


def written(frame, name="homes.csv"):
    frame.to_csv(name, index=False)
    return name


def table(X, y):
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def predicted(model, data):
    result = cli("predict", model, data)
    assert result.exit_code == 0, result.stderr
    return np.array(result.stdout.split()[1:], float)


def test_it_finds_the_weights_and_the_outliers_where_its_rivals_do_not():
    found = cli_json("fit", written(homes()))
    expected = {"area": 2, "age": -1, "town=south": 0, "town=east": -10, "town=north": 30}
    assert found["weights"] == pytest.approx({**expected, "age=<missing>": 0}, abs=0.5)
    assert [(row["file"], row["line"], row["row"]) for row in found["ignored"]] == [
        ("homes.csv", row + 2, row + 1) for row in BAD_ROWS
    ]
    assert all(rival["weights"]["area"] < 1 for rival in found["comparison"].values())
    assert (found["rows"], found["skipped"], found["missing"]) == (400, 0, {"age": 45})
    assert found["converged"]
    assert min(found["objective"], found["alpha"], found["rounds"]) > 0


def test_standard_errors_are_the_estimators_under_the_weights_names():
    frame = homes()
    found = cli_json("fit", written(frame))
    model = BatchRegressor().fit(frame.drop(columns="price"), frame["price"])
    assert list(found["stderr"]) == list(found["weights"])
    assert found["stderr"] == pytest.approx(
        dict(zip(model.coef_names_, model.stderr_, strict=True))
    )
    assert found["intercept_stderr"] == pytest.approx(model.intercept_stderr_)
    # For 380 sound rows with unit noise, and an area that is uniform over a range of 100.
    assert found["stderr"]["area"] == pytest.approx(1.25 / (380 * 100**2 / 12) ** 0.5, rel=0.3)


def test_a_solver_without_standard_errors_shows_none(tmp_path):
    arguments = ["fit", written(homes()), "--solver", "lad:radius=0.1"]
    assert cli_json(*arguments)["stderr"] is None
    shown = cli(*arguments, "--report", "page.html").stdout + (tmp_path / "page.html").read_text()
    assert ("Weights" in shown, "std. error" in shown) == (True, False)


def test_robust_distances_see_through_a_cluster_as_scikit_learns_do():
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 3)) @ [[1, 0.9, 0], [0, 0.3, 0], [0, 0, 100]]
    X[:100] = random.normal([2, -2, 0], [0.3, 0.3, 50], (100, 3))
    gatherer = dataset.Gatherer()
    flagged = np.column_stack([X, np.arange(400) % 9 == 0])
    gatherer.add(Block(numbers=flagged, names=list("abcd"), target=np.zeros(400)))
    distances, limit = robust_distances(gatherer.finish(True), np.arange(400))
    expected = MinCovDet(random_state=0).fit(X).mahalanobis(X) ** 0.5
    assert distances == pytest.approx(expected, rel=0.12, abs=0.1)
    assert (distances[:100] > limit).all()
    assert (distances[100:] > limit).mean() < 0.06


def test_the_page_tells_bad_leverage_points_from_good_ones(tmp_path):
    frame = homes()
    frame.loc[1, ["area", "price"]] += [500, 1000]
    frame.loc[2, "price"] += 50
    cli("fit", written(frame), "--report", "page.html")
    kinds = {"bad leverage", "good leverage", "outlier in the target", "± std. error"}
    assert kinds < {*Page((tmp_path / "page.html").read_text()).texts}


def test_the_screen_has_the_three_fits_and_every_ignored_line():
    shown = " ".join(cli("fit", written(homes())).stdout.split())
    assert "Weights truncated ± std. error LAD least squares" in shown
    assert "town=south (reference) 0 0 0" in shown
    assert "0 skipped Missing age 45" in shown
    assert "perhaps a local minimum" in shown
    assert ", ".join(str(row + 2) for row in BAD_ROWS) in shown


@pytest.mark.parametrize("has_intercept", [True, False])
def test_the_rivals_and_metrics_agree_with_scikit_learn(has_intercept):
    X, y = linear_rows(90, 3)
    weights = np.arange(90) % 4
    path = written(table(X, y).assign(w=weights))
    flags = [] if has_intercept else ["--no-intercept"]
    found = cli_json("fit", path, "--target", "y", "--weight", "w", *flags)
    references = {"lad": QuantileRegressor(alpha=0), "least_squares": LinearRegression()}
    for name, reference in references.items():
        reference.set_params(fit_intercept=has_intercept).fit(X, y, weights)
        rival, errors = found["comparison"][name], abs(y - reference.predict(X))[weights > 0]
        assert list(rival["weights"].values()) == pytest.approx(reference.coef_, abs=1e-6)
        assert rival["intercept"] == pytest.approx(reference.intercept_, abs=1e-6)
        assert rival["metrics"] == pytest.approx(
            {"mae": errors.mean(), "rmse": np.sqrt(np.mean(errors**2))}
        )
    assert found["baseline"]["rmse"] == pytest.approx(y[weights > 0].std())


def test_collinear_columns_get_comparable_weights():
    frame = homes(bad=[])
    frame.insert(0, "region", np.where(frame.town == "north", "upper", "lower"))
    frame.insert(0, "feet", frame.area * 10 + 3)
    frame.insert(0, "constant", 7)
    result = cli("fit", written(frame), "--json")
    found = json.loads(result.stdout)
    assert "constant, feet, area, region=upper, town=north." in result.stderr
    plain = cli_json("fit", "homes.csv", "--drop", "constant,feet,region")
    for name, rival in found["comparison"].items():
        assert rival["weights"] == pytest.approx(found["weights"], abs=0.4)
        assert rival["metrics"]["mae"] == pytest.approx(plain["comparison"][name]["metrics"]["mae"])


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_every_fit_scales_with_the_data(scale):
    X, y = linear_rows(150, 2)
    X = np.column_stack([X, np.arange(150.0)])
    plain = cli_json("fit", written(table(X, y)))
    scaled = cli_json("fit", written(table(X * [1e9, 1, 1] + [0, 0, 1.7e9], y * scale)))
    for one, other in zip(
        [plain, *plain["comparison"].values()],
        [scaled, *scaled["comparison"].values()],
        strict=True,
    ):
        weights = np.array(list(other["weights"].values())) * [1e9, 1, 1] / scale
        assert weights == pytest.approx(list(one["weights"].values()), rel=1e-5)


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n1,2\n",
        "y\n1\n2\n9\n",
        "a,b,c,d,y\n1,2,3,4,5\n2,1,7,1,3\n",
        "x,y\n1,0\n2,0\n3,0\n",
        "x,e,y\n1,,1\n2,,2\n3,,3\n4,,4\n5,,5.5\n1e30,,6\n7,,-1e300\n",
    ],
)
def test_odd_data_gets_a_fit_and_a_page(text, tmp_path):
    (tmp_path / "odd.csv").write_text(text)
    result = cli("fit", "odd.csv", "--report", "page.html", "--save", "odd.sl")
    assert result.exit_code == 0, result.stderr
    assert "(intercept)" in Page((tmp_path / "page.html").read_text()).texts
    assert np.isfinite(predicted("odd.sl", "odd.csv")).all()


def test_faults_are_handled_as_in_a_run_and_lines_stay_right(tmp_path):
    lines = homes().to_csv(index=False).splitlines()
    lines[2:2] = ["1,2", "50,south,1,dear", "60,south,1,", "80,south,old,163"]
    (tmp_path / "a.csv").write_text("\n".join(lines[:200]) + "\n")
    (tmp_path / "b.csv.gz").write_bytes(gzip.compress("\n".join(lines[:1] + lines[200:]).encode()))
    results = {
        command: cli(command, "a.csv", "b.csv.gz", "--json", "--rejects", command)
        for command in ("run", "fit")
    }
    run, fit = (json.loads(result.stdout) for result in results.values())
    assert all(run[key] == fit[key] for key in ("rows", "skipped", "missing", "target"))
    assert results["fit"].stderr.splitlines() == results["run"].stderr.splitlines()[-3:]
    assert (tmp_path / "fit").read_text() == (tmp_path / "run").read_text()
    places = [(row["file"], row["line"]) for row in fit["ignored"]]
    assert (places[0], places[-1]) == (("a.csv", 13), ("b.csv.gz", 194))

    strict = cli("fit", "a.csv", "--strict")
    assert (strict.exit_code, strict.stdout) == (1, "")
    assert "a.csv, line 3" in strict.stderr


def test_other_formats_give_the_same_fit(tmp_path):
    frame = homes()
    expected = cli_json("fit", written(frame))["weights"]
    frame.to_parquet("homes.parquet")
    records = [{k: v for k, v in row.items() if v == v} for row in frame.to_dict("records")]
    (tmp_path / "homes.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in records))
    for path in ("homes.parquet", "homes.jsonl"):
        assert cli_json("fit", path, "--target", "price")["weights"] == pytest.approx(expected)


def test_sparse_rows_are_zero_where_they_are_silent(tmp_path):
    X, y = linear_rows(200, 4)
    X[abs(X) < 0.7] = 0
    with open("rows.svm", "w") as file:
        for row, target in zip(X.tolist(), y.tolist(), strict=True):
            print(target, *(f"{10**at}:{v}" for at, v in enumerate(row) if v), file=file)
    found, model = cli_json("fit", "rows.svm", "--save", "m.sl"), BatchRegressor().fit(X, y)
    assert found["weights"] == pytest.approx({str(10**at): w for at, w in enumerate(model.coef_)})
    assert predicted("m.sl", "rows.svm") == pytest.approx(model.predict(X))
    assert cli_json("run", "rows.svm", "--resume", "m.sl")["rows"] == 200


def test_in_records_an_absent_word_is_zero_and_an_absent_measurement_a_gap():
    records = [{"word": 1, "size": n, "kind": "a"} if n % 2 else {"kind": "b"} for n in range(12)]
    gatherer = dataset.Gatherer()
    for part in (records[:5], records[5:]):
        gatherer.add(Block(target=np.ones(len(part)), records=part))
    data = gatherer.finish(fit_intercept=True)
    assert list(map(str, data.design.names)) == ["size", "word", "kind=b", "size=<missing>"]
    assert data.X[:2].tolist() == [[6, 0, 1, 1], [1, 1, 0, 0]]


def test_a_source_that_knows_the_truth_gives_the_excess_risk():
    found = cli_json("fit", "--source", "iid:features=3", "--rows", 2000)
    assert found["rows"] == 2000
    assert 0 < found["excess_risk"] < 0.02 * found["metrics"]["mae"]


def test_the_saved_model_predicts_as_the_fit_does_and_can_be_inspected():
    frame = homes()
    found = cli_json("fit", written(frame), "--save", "cli.sl")
    model = BatchRegressor().fit(frame.drop(columns="price"), frame.price)
    model.save("python.sl")
    new = homes(seed=1).drop(columns="price").replace({"town": {"east": "unseen"}})
    new.loc[3, "area"] = np.nan
    for path in ("cli.sl", "python.sl"):
        assert predicted(path, written(new, "new.csv")) == pytest.approx(model.predict(new))
        inspected = cli_json("inspect", path)
        for key in ("weights", "intercept", "metrics", "alpha", "rows"):
            assert inspected[key] == pytest.approx(found[key])
        assert "solver truncated" in cli("inspect", path).stdout
        assert load(path).predict_one(new.iloc[1].to_dict()) == pytest.approx(model.predict(new)[1])


def test_a_run_goes_on_from_the_saved_fit():
    cli("fit", written(homes()), "--save", "m.sl")
    more = written(homes(200, seed=1, bad=[]), "more.csv")
    resumed, fresh = cli_json("run", more, "--resume", "m.sl"), cli_json("run", more)
    assert resumed["rows"] == 600
    assert resumed["metrics"]["mae"] < fresh["metrics"]["mae"] / 4

    risen = homes(3000, seed=2, bad=[])
    risen.price += 0.5 * risen.area
    later = cli_json("run", written(risen, "risen.csv"), "--resume", "m.sl")
    assert later["weights"]["area"] == pytest.approx(2.5, abs=0.1)


def test_an_identifier_stays_out_when_a_run_resumes():
    frame = homes()
    frame.insert(0, "id", [f"home {n}" for n in range(len(frame))])
    fitted = cli_json("fit", written(frame[:300]), "--save", "m.sl")
    resumed = cli_json("run", written(frame), "--resume", "m.sl")
    assert resumed["rows"] == len(frame)
    assert resumed["weights"].keys() >= fitted["weights"].keys()
    assert not any(key.startswith("id=") for key in resumed["weights"])


def test_a_quantile_fit_resumes_with_the_pinball_loss():
    cli("fit", written(homes()), "--solver", "lad:0.8", "--save", "m.sl")
    assert cli_json("inspect", "m.sl")["loss"] == "pinball:0.8"


def test_the_page_lists_the_outliers_and_keeps_names_as_text(tmp_path):
    name = "<script>alert(1)</script>"
    cli("fit", written(homes().rename(columns={"area": name})), "--report", "page.html")
    page = Page((tmp_path / "page.html").read_text())
    assert "script" not in page.tags
    assert {name, "least squares", *(f"homes.csv, line {n + 2}" for n in BAD_ROWS)} < {*page.texts}
    assert page.tags.count("circle") > 350


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--solver", "lda"], 2, "Did you mean 'lad'"),
        (["--target", "prize"], 2, "Did you mean 'price'"),
        (["--target", "town"], 1, "`streamlearn run --loss logistic`"),
        (["--save", "homes.csv"], 2, "would overwrite the input"),
        (["--save", "nowhere/m.sl"], 1, "nowhere/m.sl"),
        (["--report", "nowhere/page.html"], 1, "nowhere/page.html"),
    ],
)
def test_a_wrong_call_is_refused_before_any_fit(arguments, status, message):
    result = cli("fit", written(homes()), *arguments)
    assert (result.exit_code, result.stdout) == (status, "")
    assert message in result.stderr


def test_it_needs_data():
    result = cli("fit")
    assert (result.exit_code, result.stderr) == (2, "Error: Give the DATA to fit, or a --source.\n")


def test_too_many_rows_are_refused_from_the_first_of_them():
    result = cli("fit", "--source", "iid", "--rows", 10**12)
    assert result.exit_code == 1
    assert "about 1,000,000,000,000 rows" in result.stderr
    assert "streamlearn run" in result.stderr


def test_a_large_file_is_refused_before_its_end_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(dataset, "available_memory", lambda: 2e8)
    (tmp_path / "large.csv").write_text("a,b,y\n" + "1,2,3\n4,5,7\n" * 2_500_000 + "ragged\n")
    result = cli("fit", "large.csv", "--strict")
    assert "too large for memory" in result.stderr
    assert cli_json("fit", "large.csv", "--rows", 100)["rows"] == 100


def test_a_column_that_the_solver_refuses_is_named():
    frame = homes()
    frame.loc[1, "age"] = 1e300
    assert "The column 'age' holds 1e+300" in cli("fit", written(frame)).stderr


def test_a_column_of_too_many_levels_is_named():
    frame = pd.DataFrame({"user": [f"u{n % 2500}" for n in range(5000)], "y": 1})
    assert "'user' alone has 2,500 different values" in cli("fit", written(frame)).stderr


@pytest.mark.parametrize(
    ("files", "room"),
    [
        ({}, 1024000),
        (
            {
                "proc/self/cgroup": "0::/pod/box\n",
                "sys/fs/cgroup/pod/box/memory.max": "max\n",
                "sys/fs/cgroup/pod/memory.max": "9000\n",
                "sys/fs/cgroup/pod/memory.current": "5000\n",
                "sys/fs/cgroup/pod/memory.stat": "anon 2\ninactive_file 700\n",
            },
            4700,
        ),
        (
            {
                "proc/self/cgroup": "5:cpu:/\n4:memory:/docker/abc\n",
                "sys/fs/cgroup/memory/memory.limit_in_bytes": "8000\n",
                "sys/fs/cgroup/memory/memory.usage_in_bytes": "1000\n",
            },
            7000,
        ),
        (
            {
                "proc/self/limits": "Max data size  unlimited\nMax address space  5120  5120\n",
                "proc/self/status": "VmSize:\t  2 kB\n",
            },
            3072,
        ),
    ],
)
def test_the_tightest_limit_on_memory_counts(files, room, tmp_path):
    for name, text in {"proc/meminfo": "MemTotal: 9 kB\nMemAvailable:  1000 kB\n", **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert available_memory(tmp_path) == room

"""`/metrics` of real servers, as Prometheus's own parser reads it."""

import json

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from streamlearn.serving.live import live_model
from streamlearn.serving.metrics import Metrics
from support.servers import orders, server, succeed, write_rows

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def samples(text):
    """Give each value under its short name, and then its labels' values in their names' order."""
    return {
        " ".join(
            [s.name.removeprefix("streamlearn_"), *map(s.labels.get, sorted(s.labels))]
        ): s.value
        for family in text_string_to_metric_families(text)
        for s in family.samples
    }


def train(rows, *options):
    succeed("run", write_rows("a.jsonl", rows), "--target", "y", *options, "--save", "m.sl")


def clicks(count, first=0):
    rows = orders(count, first, y="amount")
    return [{"size": r.get("size"), "town": r.get("town"), "y": int(r["y"] > 5)} for r in rows]


def test_false_labels_show_at_once_and_a_mistyped_one_removes_nothing():
    train(clicks(3000), "--loss", "logistic")
    good, false = clicks(1000, 3000), [row | {"y": 1} for row in clicks(300, 4000)]
    with server("m.sl", "--learn") as process:
        client = process.client()
        client("/learn", good)
        answer, before = client("/predict", good[0]), samples(client("/metrics"))
        for row in false:
            client("/learn", row)
        after = samples(client("/metrics"))
        assert after["request_seconds_total /learn"] > before["request_seconds_total /learn"]
        assert before["recent_mean_target"] == np.mean([row["y"] for row in good])
        assert before["recent_mean_answer /learn"] == pytest.approx(0.015, abs=0.01)
        assert before["recent_mean_answer /predict"] == answer["probability"]
        assert after["recent_mean_target"] == np.mean([row["y"] for row in good[300:] + false])
        assert after["recent_model_metric loss"] > 2 * before["recent_model_metric loss"]
        assert after["recent_baseline_metric loss"] > 2 * before["recent_baseline_metric loss"]
        assert after["request_duration_seconds_bucket +Inf /learn"] == 301

        client("/learn", good[0] | {"y": "l", "town": "Bodø"})
        mistyped, last = client("/predict", good[0]), samples(client("/metrics"))
        assert mistyped["probability"] == mistyped["probability=1"]
        assert last.keys() >= after.keys() >= {"model_metric auc", "model_metric average_precision"}
        assert last["unseen_levels_learnt_total town"] == 1

        client("/restore", {"version": 1})
        restored = samples(client("/metrics"))
        assert [restored[key] for key in ("model_version", "restores_total")] == [3, 1]
        assert restored["recent_model_metric loss"] < 2 * before["recent_model_metric loss"]


def test_a_read_only_server_shows_renamed_keys_and_new_levels():
    odd = 'a "b"\\ c'
    rows = [
        {"size": row["years"], "shop": {"town": "AB"[n % 2]}, odd: n % 7, "y": row["y"]}
        for n, row in enumerate(orders(1000, y="amount"))
    ]
    train(rows[:300])
    with server("m.sl") as process:
        client = process.client()
        answers = client("/predict", rows[:700])
        calm = samples(client("/metrics"))
        assert {value for key, value in calm.items() if "_ratio" in key} == {0}
        renamed = [{"Size": 1, "shop": {"town": f"secret {n}"}, odd: 1} for n in range(200)]
        answers += client("/predict", renamed)
        assert client.send("/predict", [{"SIZE": 1}] * 100)[0] == 422
        found = samples(text := client("/metrics"))
    assert {key: value for key, value in found.items() if "_ratio" in key} == {
        "recent_missing_ratio size /predict": 0.3,
        "recent_missing_ratio shop.town /predict": 0.1,
        f"recent_missing_ratio {odd} /predict": 0.1,
        "recent_unseen_ratio shop.town /predict": 0.2,
        "recent_unknown_keys_ratio /predict": 0.3,
    }
    mean = np.mean([answer["prediction"] for answer in answers])
    assert found["recent_mean_answer /predict"] == pytest.approx(mean)
    assert not any(word in text for word in ("secret", "Size", "SIZE"))


@pytest.mark.parametrize(
    ("kind", "options", "label"),
    [
        ("amount", ["--interval", 0.8], ""),
        ("claims", ["--loss", "poisson"], ""),
        ("sold", ["--loss", "hinge"], ""),
        ("kind", ["--loss", "logistic"], " high"),
        ("sold", ["--loss", "logistic", "--id", "order"], ""),
    ],
)
def test_the_means_of_every_kind_of_target(kind, options, label):
    rows = [{k: v for k, v in row.items() if k != "at"} for row in orders(900, y=kind)]
    train(rows[:600], "--drop", "note" if "--id" in options else "note,order", *options)
    later = rows[600:]
    with live_model("m.sl") as live:
        live.predict(json.dumps([row | {"y": None} for row in later]).encode())
        labels = [{"order": row["order"], "y": row["y"]} for row in later]
        live.learn(json.dumps(labels if "--id" in options else later).encode())
        found = samples(Metrics().text(live, {}).decode())
    mean = np.mean([row["y"] == "high" if label else row["y"] for row in later])
    assert found[f"recent_mean_target{label}"] == pytest.approx(mean)
    for route in ("/predict", "/learn"):
        assert found[f"recent_mean_answer{label} {route}"] == pytest.approx(mean, abs=0.15)
    assert found["recent_missing_ratio size /predict"] == np.mean(
        [row.get("size") is None for row in later]
    )
    assert found["recent_unknown_keys_ratio /predict"] == 0
    assert found["recent_rows /learn"] == (0 if "--id" in options else 300)

"""The Kafka source, against librdkafka's own cluster on the loopback interface."""

import itertools
import json
import logging
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from collections import Counter

import pytest
from confluent_kafka import KafkaError, Producer
from kafka_cluster import FETCH, FIND_COORDINATOR, Cluster
from kafka_gates import refusing_logins, untrusted

from streamlearn import DataError, DataWarning, load
from streamlearn_plugins.sources.kafka import catalogue, reader
from streamlearn_plugins.sources.kafka.brokers import Brokers
from streamlearn_plugins.sources.kafka.options import KafkaOptions
from support import COMMAND, cli, cli_json

NUMBERS = itertools.count()
# Each time that a row is learnt, the weight of its id rises by exactly 1.
COUNTING = ["--mirror=euclidean", "--step=1", "--no-intercept", "--no-average", "--target=y"]
PASSWORD, USER = "correct-horse-7", "night-shift"
CREDENTIALS = f"sasl.username={USER}\nsasl.password = {PASSWORD}\n"


@pytest.fixture(scope="module")
def cluster():
    with Cluster() as cluster:
        yield cluster


@pytest.fixture
def topic():
    return f"topic{next(NUMBERS)}"


@pytest.fixture
def closed_port():
    """An address that refuses connections. The socket stays bound, so nothing else takes it."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{bound.getsockname()[1]}"


def numbered(*span):
    return [{"id": f"m{number}", "y": 1e6} for number in range(*span)]


def once_each(count):
    """A saved model knows its identifiers only by their hashes, so only weights are compared."""
    return [1.0] * count


def ids_in(blocks):
    return [b.categories["id"].levels[code] for b in blocks for code in b.categories["id"].codes]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_a_topic_gives_the_model_that_a_file_gives(cluster, topic, tmp_path):
    rows = [{"a": n % 7, "place": {"town": "uv"[n % 2]}, "y": 2 * (n % 7)} for n in range(1500)]
    cluster.send(topic, rows, partition=2)
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    expected = cli_json("run", tmp_path / "rows.jsonl")
    result = cli_json("run", "--source", cluster.spec(topic, "until=end"))
    assert (result["rows"], result["weights"]) == (1500, expected["weights"])


@pytest.mark.parametrize("late", [[], ["--delay=3"], ["--id=id", "--wait=3", "--otherwise=a"]])
def test_a_label_past_the_limit_is_a_bad_row(cluster, topic, monkeypatch, late):
    monkeypatch.setattr("streamlearn.model.heads.labels.MOST_LABELS", 3)
    labels = "ab" * 20 + "cd" + "abc" * 10
    cluster.send(topic, [{"id": n, "x": n % 2, "y": y} for n, y in enumerate(labels)], partition=0)
    source = ["--source", cluster.spec(topic, "until=end"), "--loss=logistic"]
    found = cli_json("run", *source, *late)
    assert (found["skipped"], set(found["labels"])) == (1, set("abc"))


def test_rows_time_out_once_across_runs_and_a_bare_time_moves_the_clock(cluster, topic, tmp_path):
    again = ["--resume", tmp_path / "m.sl", "--save", tmp_path / "m.sl", "--target=y", "--id=id"]
    run = ["run", "--source", cluster.spec(topic, "until=end"), *again, "--time=t"]
    cluster.send(topic, [{"id": t, "t": t, "x": t % 3} for t in range(100)], partition=0)
    assert cli_json(*run, "--wait=30s", "--otherwise=0")["rows"] == 69
    cluster.send(topic, [{"id": 90, "y": 1}, {"t": 120}, {"t": 140}], partition=0)
    found = cli_json(*run)
    assert (found["labels"], found["held"]) == ({"1": 1, "0": 99}, 0)


def test_partitions_are_interleaved_by_time(cluster, topic):
    for number, row in enumerate(numbered(12)):
        cluster.producer.produce(topic, json.dumps(row), partition=number % 3, timestamp=number + 1)
    cluster.producer.flush(10)
    assert ids_in(cluster.open(topic).blocks) == [row["id"] for row in numbered(12)]


def test_the_end_is_where_it_was_at_the_start(cluster, topic):
    cluster.send(topic, numbered(6))
    stream = cluster.open(topic)
    cluster.send(topic, numbered(6, 12))
    assert sorted(ids_in(stream.blocks)) == [row["id"] for row in numbered(6)]
    assert stream.progress() == 1
    rest = cluster.open(topic, {"position": json.loads(json.dumps(stream.position(6)))})
    assert set(ids_in(rest.blocks)) == {row["id"] for row in numbered(6, 12)}


def test_it_waits_for_messages_that_come_after_the_latest(cluster, topic):
    cluster.send(topic, numbered(6))
    blocks = iter(cluster.open(topic, start="latest", until="stopped").blocks)
    for number in (6, 7):
        cluster.send(topic, numbered(number, number + 1))
        assert ids_in([next(blocks)]) == [f"m{number}"]


def test_runs_that_stop_inside_a_block_learn_each_message_once(cluster, topic, tmp_path):
    cluster.send(topic, numbered(100))
    model, source = tmp_path / "m.sl", ["--source", cluster.spec(topic, "until=end")]
    cli_json("run", *source, *COUNTING, "--rows=37", "--save", model)
    cli_json("run", *source, "--rows=71", "--resume", model, "--save", model)
    for _ in range(2):
        result = cli_json("run", *source, "--resume", model, "--save", model)
        assert (result["rows"], list(result["weights"].values())) == (100, once_each(100))


def test_a_model_keeps_its_place_in_each_topic(cluster, topic, tmp_path):
    cluster.send(topic, numbered(10))
    cluster.send(f"{topic}b", numbered(10, 20))
    model, options = tmp_path / "m.sl", COUNTING
    for name in (topic, f"{topic}b", topic):
        cli_json("run", "--source", cluster.spec(name, "until=end"), *options, "--save", model)
        options = ["--resume", model]
    assert list(load(model).weights.values()) == once_each(20)


def test_after_kill_9_each_message_is_learnt_once_and_predicted_at_least_once(
    cluster, topic, tmp_path
):
    cluster.send(topic, numbered(330))
    cluster.producer.list_topics(answers := f"{topic}.out", timeout=10)
    model, spec = tmp_path / "m.sl", cluster.spec(topic, f"predictions={answers}")
    options = ["--save", model, "--checkpoint-every", "100"]
    with subprocess.Popen([*COMMAND, "run", "--source", spec, *COUNTING, *options]) as process:
        try:
            wait_until(lambda: process.poll() is not None or cluster.size(answers) == 330)
        finally:
            process.kill()
    assert len(load(model).weights) == 300

    cluster.send(topic, numbered(330, 402))
    result = cli_json("run", "--source", f"{spec},until=end", "--resume", model, *options)
    assert (result["rows"], list(result["weights"].values())) == (402, once_each(402))
    times = Counter((answer["partition"], answer["offset"]) for answer in cluster.read(answers))
    assert Counter(times.values()) == {1: 372, 2: 30}


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=lambda stop: stop.name)
def test_an_idle_run_hears_a_signal_and_saves(cluster, topic, tmp_path, stop):
    cluster.send(topic, numbered(10))
    timer = threading.Timer(0.2, signal.pthread_kill, [threading.main_thread().ident, stop])

    def signal_once_idle(record):
        if "waiting for more" in record.getMessage():
            timer.start()

    model, log = tmp_path / "m.sl", logging.getLogger("streamlearn")
    log.addFilter(signal_once_idle)
    try:
        result = cli("run", "--source", cluster.spec(topic), *COUNTING, "--save", model)
    finally:
        timer.cancel()
        log.removeFilter(signal_once_idle)
    assert "Interrupted after 10 rows" in result.stderr
    assert list(load(model).weights.values()) == once_each(10)


def test_predictions_name_their_message_and_match_the_file(cluster, topic, tmp_path):
    rows = [{"a": n % 5, "sold": ["no", "yes"][n % 5 > 2]} for n in range(40)]
    cluster.send(topic, [*rows, {"a": 4}, "broken"], partition=1)
    spec = cluster.spec(topic, "until=end", f"predictions={topic}.out")
    cli_json("run", "--source", spec, "--loss=logistic", "--predictions", tmp_path / "p.csv")
    answers = sorted(cluster.read(f"{topic}.out"), key=lambda answer: answer["offset"])
    lines = [f"{a['prediction'] or ''},{a['probability']}" for a in answers[:41]]
    assert lines == (tmp_path / "p.csv").read_text().splitlines()[1:42]
    assert answers[40]["prediction"] == "yes"
    place = {"key": "key41", "topic": topic, "held_in": 1, "partition": 1, "offset": 41}
    assert answers[41] == {**place, "prediction": None, "probability": None}


def test_bad_messages_are_skipped_and_named_and_tombstones_passed_over(cluster, topic, tmp_path):
    cluster.send(topic, numbered(100), partition=0)
    bad = [b"\xff\x00", None, "[1]", {"id": "x", "y": "lots"}, b"", *[None] * 30]
    cluster.send(topic, bad, partition=3)
    rejects, spec = tmp_path / "rejects", cluster.spec(topic, "until=end")
    result = cli("run", "--source", spec, *COUNTING, "--rejects", rejects, env={"COLUMNS": "200"})
    assert result.exit_code == 0, result.stderr
    assert f"{topic}, partition 3, offset 2: the row is an array" in result.stderr
    assert f"{topic}, partition 3, offset 3: 'lots' in column 'y'" in result.stderr
    assert "31 tombstones" in result.stdout
    assert rejects.read_text().splitlines()[1:3] == ["[1]", json.dumps(bad[3])]
    result = cli_json("run", "--source", spec, *COUNTING)
    assert (result["skipped"], list(result["weights"].values())) == (4, once_each(100))
    strict = cli("run", "--source", spec, *COUNTING, "--strict")
    assert (strict.exit_code, "partition 3, offset 0" in strict.stderr) == (1, True)


def test_a_bad_message_that_comes_first_and_alone_stops_nothing(cluster, topic):
    cluster.send(topic, [{"id": "m0", "y": "lots"}])
    blocks = iter(cluster.open(topic, until="stopped").blocks)
    (fault,) = next(blocks).faults
    assert fault.skipped
    assert fault.reason.startswith(f"{topic}, partition 0, offset 0: the target column 'y' holds")
    cluster.send(topic, numbered(1))
    assert next(blocks).target.tolist() == [1e6]


def test_a_third_label_may_come_after_a_resume(cluster, topic, tmp_path):
    model, source = tmp_path / "m.sl", ["--source", cluster.spec(topic, "until=end")]
    cluster.send(topic, [{"a": n % 2, "y": ["no", "yes"][n % 2]} for n in range(40)])
    cli_json("run", *source, "--loss=logistic", "--save", model)
    cluster.send(topic, [{"y": "yse", "a": 1}, {"y": "YES", "a": 1}], partition=0)
    found = cli_json("run", *source, "--resume", model)
    assert found["labels"] == {"no": 20, "yes": 21, "yse": 1}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["a,b", "1,2"], "does not hold JSON objects (topic"),
        ([None], "has no messages"),
        ([{"a": 1, "y": f"text{n}"} for n in range(50)], "the target column 'y' holds text"),
    ],
)
def test_a_topic_that_cannot_be_learnt_says_why(cluster, topic, values, message):
    cluster.send(topic, values)
    result = cli("run", "--source", cluster.spec(topic, "until=end"))
    assert (result.exit_code, message in result.stderr) == (1, True), result.stderr


# This cluster cannot add a partition, so the next two tests hide one at first.


def test_a_partition_added_since_the_checkpoint_is_read_from_its_start(cluster, topic):
    cluster.send(topic, numbered(8))
    position = cluster.open(topic, start="latest").position(0)
    assert position["topics"][topic]["offsets"].pop() == [3, 2]
    resumed = cluster.open(topic, {"position": position}, start="latest")
    assert ids_in(resumed.blocks) == ["m3", "m7"]


def test_a_partition_added_during_the_run_is_found(cluster, topic, monkeypatch):
    cluster.send(topic, numbered(8))
    with monkeypatch.context() as patch:
        patch.setattr(catalogue.Catalogue, "topic", lambda *_: ([0, 1, 2], "", ""))
        stream = cluster.open(topic, until="stopped")
    monkeypatch.setattr(reader, "_REFRESH_SECONDS", 0)
    seen = []
    for block in stream.blocks:
        if len(seen := seen + ids_in([block])) >= 8:
            break
    assert sorted(seen) == [row["id"] for row in numbered(8)]


@pytest.mark.parametrize("while_reading", [False, True])
def test_expired_offsets_are_reported(cluster, topic, while_reading):
    cluster.send(topic, numbered(3), partition=1)
    stream = cluster.open(topic, {"drop": ["pad"], "optional": ["pad"]}, until="stopped")
    cluster.overflow(topic, 1)
    with pytest.warns(DataWarning, match=r"partition 1: offsets 0 to \d+ expired") as caught:  # noqa: PT031
        if not while_reading:
            stream = cluster.open(topic, {"position": stream.position(0), "drop": ["pad"]})
        block = next(iter(stream.blocks))
    lost = int(str(caught[0].message).split(" to ")[1].split()[0]) + 1
    assert set(ids_in([block])) == {"filler"}
    assert f"{lost} expired offsets" in stream.notes
    assert dict(stream.position(len(block))["topics"][topic]["offsets"])[1] == lost + len(block)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"offsets": [[0, 99]]}, "partition 0 ends at 1, before 99"),
        ({"offsets": [[7, 0]]}, "it has no partition 7"),
        ({"cluster": "elsewhere"}, "another cluster"),
    ],
)
def test_offsets_from_another_topic_are_refused_unless_reset(cluster, topic, change, message):
    cluster.send(topic, numbered(4))
    position = cluster.open(topic, start="latest").position(0)
    assert ids_in(cluster.open(topic, {"position": position}, reset=True).blocks) == []
    position["topics"][topic].update(change)
    with pytest.raises(DataError, match=f"{message}.*reset=true"):
        cluster.open(topic, {"position": position})
    with pytest.warns(DataWarning, match=message):
        assert len(ids_in(cluster.open(topic, {"position": position}, reset=True).blocks)) == 4


def test_a_topic_that_does_not_exist_is_refused_and_not_made(cluster):
    cluster.send("orders", numbered(1))
    result = cli("run", "--source", cluster.spec("ordres"))
    assert (result.exit_code, "Did you mean 'orders'" in result.stderr) == (2, True)
    assert "ordres" not in cluster.producer.list_topics(timeout=10).topics


def test_an_unreachable_broker(closed_port, capfd):
    result = cli("run", "--source", f"kafka:sales,brokers={closed_port},timeout=0.3")
    assert result.exit_code == 1
    assert f"No answer from Kafka at {closed_port} in 0.3 s" in result.stderr
    assert "Connection refused" in result.stderr
    assert capfd.readouterr().err == ""


def test_a_long_outage_stops_the_run_and_no_prediction_is_saved_as_sent(monkeypatch):
    monkeypatch.setattr(reader, "_REFRESH_SECONDS", 0)
    with Cluster() as doomed:
        doomed.send("sales", numbered(1))
        stream = doomed.open("sales", until="stopped", predictions="out", timeout=1.0, outage=1.2)
        blocks = iter(stream.blocks)
        block = next(blocks)
        doomed.stop()
        with pytest.raises(DataError, match=r"No answer from Kafka .* in 1.2 s .* outage="):
            stream.answer(block, {"prediction": [0.0]})
        with pytest.raises(DataError, match="The model is not saved"):
            stream.position(1)
        with pytest.raises(DataError, match="No answer from Kafka"):
            next(blocks)


@pytest.mark.parametrize("moment", ["behind", "idle", "answering"])
def test_a_restart_is_sat_out_and_each_message_is_read_once(moment, caplog):
    caplog.set_level(logging.INFO, "streamlearn")
    with Cluster() as cluster:
        cluster.name_controller()

        def restart():
            wait_until(lambda: "Waiting up to 600 s" in caplog.text)
            time.sleep(1.2)
            cluster.start()
            cluster.send("sales", numbered(8, 16))

        cluster.send("sales", numbered(8))
        stream = cluster.open("sales", until="stopped", predictions="out", timeout=1.0)
        seen, restarter = [], threading.Thread(target=restart)
        restarter.start()
        if moment == "behind":
            cluster.stop()
        for number, block in enumerate(stream.blocks):
            if (moment, number) == ("answering", 0):
                cluster.stop()
            stream.answer(block, {"prediction": [0.0] * len(block)})
            if (moment, number) == ("idle", 0):
                cluster.stop()
            if len(seen := seen + ids_in([block])) >= 16:
                break
        restarter.join()
        assert sorted(seen) == sorted(row["id"] for row in numbered(16))
        assert len({(a["partition"], a["offset"]) for a in cluster.read("out")}) == 16
    assert caplog.text.count("Waiting up") == caplog.text.count("answers again") > 0


def test_only_errors_that_the_client_cannot_get_past_stop_the_run():
    with Cluster() as cluster:
        cluster.send("sales", numbered(8))
        cluster.fail(FIND_COORDINATOR, *[KafkaError.GROUP_AUTHORIZATION_FAILED] * 50)
        cluster.fail(FETCH, KafkaError.REQUEST_TIMED_OUT, KafkaError.UNKNOWN)
        assert len(ids_in(cluster.open("sales").blocks)) == 8
        cluster.fail(FETCH, KafkaError.TOPIC_AUTHORIZATION_FAILED)
        with pytest.raises(DataError, match=r"Cannot read the topic .*authorization failed"):
            list(cluster.open("sales").blocks)


def test_a_slow_answer_has_the_whole_timeout():
    with Cluster() as cluster:
        cluster.send("sales", numbered(1))
        asker = catalogue.Catalogue(Brokers(options_for(cluster)))
        asker.topic("sales")
        cluster.delay(1.3)
        assert asker.topic("sales").partitions == [0, 1, 2, 3]
        asker.close()


def options_for(cluster):
    return KafkaOptions("sales", cluster.address, None, None, "earliest", "end", 5, False, 600)


def test_a_topic_made_anew_is_noticed_though_it_has_grown_past_the_offsets(monkeypatch):
    monkeypatch.setattr(reader, "_REFRESH_SECONDS", 0)
    with Cluster() as cluster:
        cluster.name_controller()
        cluster.send("sales", numbered(4))
        stream = cluster.open("sales", until="stopped")
        blocks = iter(stream.blocks)
        request = {"position": stream.position(len(next(blocks)))}
        cluster.make_anew("sales")
        cluster.send("sales", numbered(12))
        with pytest.raises(DataError, match=r"deleted and made anew.*reset=true"):
            next(blocks)
        with pytest.raises(DataError, match=r"deleted and made anew.*reset=true"):
            cluster.open("sales", request)
        with pytest.warns(DataWarning, match="made anew"):
            assert len(ids_in(cluster.open("sales", request, reset=True).blocks)) == 12
        # Earlier models kept no id.
        del request["position"]["topics"]["sales"]["id"]
        assert len(ids_in(cluster.open("sales", request).blocks)) == 8


def test_a_prediction_lies_in_its_messages_partition_or_where_java_would_put_it(cluster, topic):
    cluster.create(single := f"{topic}.single", partitions=1)
    for name, partition in (topic, None), (single, 0):
        cluster.send(name, numbered(20), partition)
        cli_json("run", "--source", cluster.spec(name, "until=end", f"predictions={name}.out"))
    assert all(a["held_in"] == a["partition"] for a in cluster.read(f"{topic}.out"))
    java = Producer({"bootstrap.servers": cluster.address, "partitioner": "murmur2"})
    for number in range(20):
        java.produce(f"{topic}.java", "{}", f"key{number}")
    assert java.flush(10) == 0
    ours, theirs = (cluster.read(name) for name in (f"{single}.out", f"{topic}.java"))
    assert {a["key"]: a["held_in"] for a in ours} == {a["key"]: a["held_in"] for a in theirs}


def test_a_settings_file_works_and_leaves_no_trace(cluster, topic, tmp_path, capfd, caplog):
    cluster.send(topic, numbered(20))
    settings, model = tmp_path / "client.properties", tmp_path / "m.sl"
    text = f"# Ours\nbootstrap.servers={cluster.address}\n\n{CREDENTIALS}debug=all\nacks=0\n"
    text += "auto.offset.reset=latest\nenable.auto.commit=true\nqueue.buffering.max.messages=3\n"
    settings.write_text(text, encoding="utf-8-sig", newline="\r\n")
    spec = f"kafka:{topic},settings={settings},until=end,predictions={topic}.out"
    with caplog.at_level(logging.DEBUG):
        result = cli("run", "--source", spec, *COUNTING, "--save", model)
    assert (list(load(model).weights.values()), cluster.size(f"{topic}.out")) == (once_each(20), 20)
    seen = result.output + cli("inspect", model, "--json").output + caplog.text
    seen += model.read_text("latin-1")
    assert (topic in seen, PASSWORD in seen, USER in seen) == (True, False, False)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("security.protocol=sasl_plaintext\nsasl.mechanism=PLAIN", "and the credentials"),
        (f"security.protocol={PASSWORD}x", 'Invalid value "[hidden]x" for configuration property'),
        ("security.protocol=sasl_plaintext\nsasl.mechanism=swordfish", "mechanism: [hidden]"),
        (f"sasl.password {PASSWORD}", "line 3: each setting is one line"),
        ("swordfish==", "line 3: librdkafka has no setting"),
        ('sasl.jaas.config=Module required password="swordfish";', "line 3: sasl.jaas.config is"),
        ("error_cb=swordfish\nstats_cb=swordfish", "stats_cb"),
    ],
)
def test_errors_in_the_settings_show_no_secret(cluster, tmp_path, capfd, more, message):
    (tmp_path / "s").write_text(CREDENTIALS + more)
    result = cli("run", "--source", cluster.spec("sales", f"settings={tmp_path}/s", "timeout=0.3"))
    assert (result.exit_code > 0, message in result.stderr) == (True, True), result.stderr
    seen = result.output + capfd.readouterr().err
    assert not any(secret in seen for secret in (PASSWORD, USER, "swordfish"))


def refused_run(tmp_path, address, settings):
    (tmp_path / "s").write_text(settings)
    result = cli("run", "--source", f"kafka:t,brokers={address},settings={tmp_path}/s,timeout=30")
    assert (result.exit_code, PASSWORD in result.output) == (1, False)
    return result.stderr


def test_a_wrong_password_stops_the_run_at_once(tmp_path):
    settings = f"{CREDENTIALS}security.protocol=sasl_plaintext\nsasl.mechanism=PLAIN"
    with refusing_logins() as gate:
        said = refused_run(tmp_path, gate.address, settings)
    assert "refused the login" in said
    assert "Invalid username or password" in said
    # The consumer and the admin client each try.
    assert 1 <= gate.refusals < 20


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_a_wrong_certificate_stops_the_run_at_once(tmp_path):
    with untrusted(tmp_path) as gate:
        said = refused_run(tmp_path, gate.address, "security.protocol=ssl")
    assert "gave no secure connection" in said
    assert "certificate verify failed" in said


def test_a_broker_that_hangs_up_on_a_login_is_waited_for(tmp_path):
    settings = f"{CREDENTIALS}security.protocol=sasl_plaintext\nsasl.mechanism=PLAIN"
    with refusing_logins(hang_ups=6) as gate:
        assert "Invalid username or password" in refused_run(tmp_path, gate.address, settings)


@pytest.mark.parametrize(
    ("payload", "target"), [(b"\x06red\x02", []), (b'{"x": 1, "y": 2}', ["--target=y"])]
)
def test_a_schema_registrys_message_is_named(cluster, topic, payload, target):
    cluster.send(topic, [b"\0\0\0\0\x07" + payload] * 30)
    result = cli("run", "--source", cluster.spec(topic, "until=end"), *target)
    assert result.exit_code == 1
    assert "a schema registry's format, with the schema id 7" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("sales", "needs the brokers' address"),
        ("sales,brokers=me:swordfish@{}", "HOST:PORT and nothing more"),
        ("sales,brokers={},password=swordfish", "Unknown kafka argument 'password'"),
        ("sales,brokers={},predictions=sales", "a topic other than"),
        ("{}", "An address goes in brokers="),
        ("sales,brokers={},timeout=0", "above 0"),
        ("sales,brokers={},settings=absent.properties", "Cannot read the Kafka settings"),
    ],
)
def test_wrong_specs(closed_port, arguments, message):
    result = cli("run", "--source", f"kafka:{arguments.format(closed_port)}")
    assert (result.exit_code > 0, message in result.stderr) == (True, True), result.stderr
    assert "swordfish" not in result.output


def test_without_the_package_it_names_the_extra(closed_port, monkeypatch):
    monkeypatch.setitem(sys.modules, "confluent_kafka", None)
    result = cli("run", "--source", f"kafka:sales,brokers={closed_port}")
    assert (result.exit_code, "pip install confluent-kafka" in result.stderr) == (1, True)


def test_predict_and_evaluate_read_a_topic_and_leave_the_learner_alone(cluster, topic, tmp_path):
    rows, model = [{"y": 2 * (n % 7), "a": n % 7} for n in range(300)], tmp_path / "m.sl"
    (path := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    cluster.send(topic, rows, partition=0)
    source = "--source", cluster.spec(topic, "until=end")
    for learnt_from in [path], source:
        cli("run", *learnt_from, "--target=y", "--save", model)
        saved, answers = model.read_bytes(), cli("predict", model, path).stdout
        assert cli("predict", model, *source).stdout == answers
        assert cli_json("evaluate", model, *source)["rows"] == 300
        assert model.read_bytes() == saved
    refused = cli("evaluate", model, "--source", cluster.spec(topic, f"predictions={topic}-out"))
    assert "Only `run` writes predictions back" in refused.stderr


def test_a_bandit_publishes_its_choices_and_learns_their_late_rewards(cluster, topic, tmp_path):
    asked = [{"id": f"m{at}", "size": at % 5, "open_actions": ["a", "b"]} for at in range(40)]
    spec, model = cluster.spec(topic, "until=end", f"predictions={topic}.out"), tmp_path / "m.sl"
    options = "--source", spec, "--action=offer", "--id=id", "--target=y"
    cluster.send(topic, asked, partition=0)
    cli_json("run", *options, "--save", model)
    chosen = Counter(answer["prediction"] for answer in cluster.read(f"{topic}.out"))
    cluster.send(topic, [{"id": row["id"], "y": row["size"]} for row in asked], partition=0)
    assert cli_json("run", *options, "--resume", model)["actions"] == chosen
    assert (set(chosen), chosen.total()) == ({"a", "b"}, 40)

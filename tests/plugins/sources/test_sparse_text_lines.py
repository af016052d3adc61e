"""What each line of libsvm or Vowpal Wabbit text means."""

import io
import itertools
import math
import pickle
import random
import struct
from decimal import Decimal

import numpy as np
import pytest
import scipy.sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from streamlearn import DataWarning, Request, UsageError
from streamlearn_plugins.sources import sparse_text
from streamlearn_plugins.sources.sparse_text import features as feature_reading
from streamlearn_plugins.sources.sparse_text import heads
from support.sparse_text import SKIPPED, blocks, features, plainly_read, read


def test_libsvm_as_it_is_written():
    text = (
        "# a comment\r\n+1 qid:7 3:1\t1:2  # 9:9\r\n\r\n-1\r\n"
        f"  0.5 {2**40}:nan 0:1 000:2 {2**64 - 1}:0#\r\n4:1e-3"
    )
    assert read("libsvm", text) == [
        (2, 1, 1, {1: 2, 3: 1}),
        (4, -1, 1, {}),
        (5, 0.5, 1, {0: 3, 2**40: None, 2**64 - 1: 0}),
        (6, None, 1, {4: 0.001}),
    ]
    assert blocks("libsvm", text, carry=["qid"])[0].carried == {"qid": ["7", "", ""]}
    assert [row.target for row in read("libsvm", text, task="binary")] == ["+1", "-1", "0.5", None]


def test_libsvm_agrees_with_scikit_learn():
    generator = np.random.default_rng(0)
    X = scipy.sparse.random_array((300, 5000), density=0.004, format="csr", rng=generator)
    X.data = generator.normal(size=X.nnz) * 10.0 ** generator.integers(-30, 30, X.nnz)
    file = io.BytesIO()
    dump_svmlight_file(X, generator.normal(size=300), file, comment="rows", query_id=range(300))
    X, y = load_svmlight_file(io.BytesIO(file.getvalue()), zero_based=True)
    rows = read("libsvm", file.getvalue())
    assert [row.target for row in rows] == y.tolist()
    assert [row.features for row in rows] == [dict(zip(x.indices, x.data, strict=True)) for x in X]


@pytest.mark.parametrize(
    ("line", "target", "weight", "tag", "expected"),
    [
        ("1 2 | a", 1, 2, "", {"a": 1}),
        ("1 2| a", 1, 1, "2", {"a": 1}),
        ("1 2 0 'id-7 | a", 1, 2, "id-7", {"a": 1}),
        ("1| a", None, 1, "1", {"a": 1}),
        ("|n a", None, 1, "", {"n^a": 1}),
        ("1 |a:2", 1, 1, "", {}),
        ("1 'alone", 1, 1, "alone", {}),
        ("1 |n:2 a:3 c:red|m a | a", 1, 1, "", {"a": 1, "m^a": 1, "n^a": 6, "n^c=red": 1}),
        ("1 | a:0 b b:2 c:1 c:-1 #", 1, 1, "", {"#": 1, "b": 3}),
        ("1 | a:nan b:NA c: d:inf e:none", 1, 1, "", {**dict.fromkeys("abcd"), "e=none": 1}),
        ("1 | at:10:30 t:1700000001", 1, 1, "", {"at=10:30": 1, "t": 1700000001}),
        ("1 |n :5 :0 :7", 1, 1, "", {"n^0": 5, "n^2": 7}),
        ("1017\t1 2 |größe\t東京:2", 1, 2, "", {"größe^東京": 2}),
        ("3 | a: 3 b:  red c: d:2", 3, 1, "", {"a": 3, "b=red": 1, "c": None, "d": 2}),
    ],
)  # fmt: skip
def test_vw_as_it_is_written(line, target, weight, tag, expected):
    assert read("vw", line) == [(1, target, weight, expected)]
    assert blocks("vw", line, carry=["tag"])[0].carried == {"tag": [tag]}


@pytest.mark.parametrize(
    ("spec", "line", "reason"),
    [
        ("libsvm", "yes 1:2", "the label 'yes' is not a number"),
        ("libsvm", "nan 1:2", "the label 'nan' is not finite"),
        ("libsvm", "1,2 1:2", "the label '1,2' is not a number"),
        ("libsvm", "1 5:1 7", "'7' is not index:value"),
        ("libsvm", "1 -3:1", "the index in '-3:1'"),
        ("libsvm", f"1 {2**64}:1", "is not a whole number from 0"),
        ("libsvm", "1 3:0,5", "has a comma"),
        ("libsvm", "1 |f a:1", "--format vw"),
        ("vw", "1 3:1 4:1", "--format libsvm"),
        ("vw", "1 -2 | a", "the weight '-2'"),
        ("vw", "1 id7 | a", "a tag starts with '"),
        ("vw", "1 1 0 4 | a", "'4' follows the weight"),
        ("vw", "1 |n:x a", "the scale of the namespace 'n:x'"),
        ("vw", "1 | a:0,5", "has a comma"),
        pytest.param("vw", "1 | " + "a" * 4097, "past a limit", id="name"),
        pytest.param("vw", "1 |" + " a" * 1_000_001, "past a limit", id="features"),
        pytest.param("vw", "1 |" + "n" * 4000 + " a" * 9000, "past a limit", id="names"),
    ],
)
@pytest.mark.parametrize("task", ["regression", "binary"])
def test_a_bad_line_costs_only_its_row(spec, line, reason, task):
    good = "1 8:2" if spec == "libsvm" else "1 | 8:2"
    (block,) = blocks(spec, f"{good}\n\n{line}\n{good}\n", task=task)
    (fault,) = block.faults
    assert (block.lines[fault.row], fault.text, fault.skipped) == (3, line, True)
    assert reason in fault.reason
    assert block.sparse.starts.tolist() == [0, 1, 1, 2]


def test_stray_text_is_missing_and_is_reported_under_few_names():
    text = "".join(f"1 {index}:abc 999:2\n" for index in range(100))
    (block,) = blocks("libsvm", text)
    assert features("libsvm", text)[3] == {3: None, 999: 2}
    assert block.faults[3].reason == "'abc' in feature 3 is not a number"
    assert not any(fault.skipped for fault in block.faults)
    assert len({fault.column for fault in block.faults}) == 21


def test_numbers_are_pythons_to_the_last_bit():
    generator = random.Random(0)
    texts = ["-0", "1.", ".5", "+.5E+3", "1_0", "1e400", "5e-324", "0e99", "0." + "0" * 30 + "7"]
    texts += ["9007199254740993", "1e23", "18446744073709551616", "1e" + "0" * 9 + "1", "١٢"]
    for _ in range(3000):
        any_float = struct.unpack("d", generator.randbytes(8))[0]
        usual = generator.gauss(0, 1) * 10 ** generator.randint(-25, 25)
        halfway = (Decimal(usual) + Decimal(math.nextafter(usual, 0))) / 2
        digits = generator.randint(0, 21)
        texts += [repr(any_float), repr(usual), f"{usual:.{digits}f}", f"{usual:.{digits}e}"]
        texts += [f"{halfway:.18e}", f"{halfway:.17e}"]
    (block,) = blocks("libsvm", "".join(f"1 1:{text}\n" for text in texts))
    assert list(map(repr, block.sparse.values.tolist())) == [repr(float(text)) for text in texts]


@pytest.mark.filterwarnings("ignore:rows has initial predictions")
@pytest.mark.parametrize(("spec", "seed"), [("libsvm", 0), ("vw", 1)])
def test_random_text_is_read_as_the_plain_reader_reads_it(spec, seed):
    generator, lines = random.Random(seed), 3000
    values = ["1", "0", "-2.5", "1e3", ".5", "0.12345678901234567", "nan", "NA", "red", "", "1x"]
    names = ["1", "2", "10", "007", str(2**63), "9" * 19]
    scraps = [*" \t|:#'.-+e_é", "qid:", "inf", "12345678", "1", "  "]
    if spec == "vw":
        names += [
            "",
            "a",
            "a^b",
            "é",
            "abcdefgh",
            "abcdefghi",
            "abcdefgh" * 2,
            "abcdefgh" * 2 + "j",
        ]

    def line():
        words = [generator.choice(["1", "-1", "0.5", ""])]
        for _ in range(generator.choice([1, 1, 2]) if spec == "vw" else 1):
            if spec == "vw":
                words.append(generator.choice(["|", "|a", "|abcdefg", "|n:2", "2 t|n"]))
            for _ in range(generator.choices([0, 3, 8, 300], [5, 50, 44, 1])[0]):
                words.append(f"{generator.choice(names)}:{generator.choice(values)}")
        text = list(" ".join(words) + " ")
        for _ in range(generator.choice([0, 0, 1, 3])):
            at = generator.randrange(len(text) + 1)
            text[at : at + generator.randint(0, 2)] = generator.choice(scraps)
        return "".join(text)

    text = "".join(f"{line()}\n" for _ in range(lines))
    cuts = sorted(generator.sample(range(len(text)), 30))
    expected = plainly_read(spec, text)
    assert 0.02 < sum(row.features is SKIPPED for row in expected) / lines < 0.5
    assert read(spec, text, cuts) == expected


def test_a_long_file_of_short_lines_keeps_its_line_numbers():
    found = blocks("libsvm", "1 2:3\n\n" * 70_000)
    assert max(map(len, found)) < 70_000
    assert np.concatenate([block.lines for block in found]).tolist() == list(range(1, 140_000, 2))


def test_a_block_outlives_later_ones_and_can_be_pickled():
    text = "".join(f"1 'row{row} |user id{row} same\n" for row in range(2000))
    cuts = range(9000, len(text), 9000)
    assert read("vw", text, cuts) == plainly_read("vw", text)
    first = pickle.loads(pickle.dumps(blocks("vw", text, cuts, carry=["tag"])[0]))
    assert (first.carried["tag"][1], first.sparse.names[2]) == ("row1", "user^id1")


@pytest.mark.parametrize("task", ["regression", "binary"])
def test_python_reads_only_the_distinct_words_that_are_odd(task, monkeypatch):
    asked = []
    for module in (heads, feature_reading):
        monkeypatch.setattr(module, "number_in", asked.append)
    lines = [f"{n % 2} {n}.5 0 'id{n} | a:{n}.25 b:NA c:{n}f\nNA id{n}| d\n" for n in range(500)]
    (block,) = blocks("vw", "".join(lines), task=task, carry=["tag", "label"])
    assert asked == ["NA", "NA"]
    assert block.weight[::2].tolist() == [n + 0.5 for n in range(500)]
    assert list(block.carried["tag"]) == [f"id{n // 2}" for n in range(1000)]
    assert list(block.carried["label"][:4]) == ["0", "NA", "1", "NA"]


def test_a_name_is_one_feature_however_it_is_spelt():
    long = "n" * 20
    line = f"1 |n a:2 :3 c:red | n^a n^0 n^c=red {long}^a:4 z z:-1 |{long} a"
    assert features("vw", line) == [{"n^a": 3, "n^0": 4, "n^c=red": 2, f"{long}^a": 5}]


def test_a_huge_namespace_with_no_feature_does_no_harm():
    assert features("vw", f"1 |{'n' * 10_000_000} |m a") == [{"m^a": 1}]


def test_rows_of_zeros_leave_no_trace():
    text = "".join(f"1 | a{n}:0 b{n} b{n}:-1\n" for n in range(5000)) + "1 | a b a"
    assert features("vw", text) == [{}] * 5000 + [{"a": 2, "b": 1}]


def test_a_label_that_a_tab_hides_is_not_lost_in_silence():
    with pytest.warns(DataWarning, match="has a tab between '1' and the bar"):
        assert read("vw", "2 | a\n1\t| a")[1] == (2, None, 1, {"a": 1})


@pytest.mark.parametrize(("name", "cause"), [("a\xa0b", "no-break"), ("e\u0301", "accents")])
def test_what_cannot_be_seen_in_a_name_is_kept_with_one_warning(name, cause):
    with pytest.warns(DataWarning, match=cause) as caught:
        assert features("vw", f"1 | {name}\n" * 2, cuts=[10]) == [{name: 1}] * 2
    assert len(caught) == 1


def test_dropping():
    line = "1 | a:1 b n:2 |n a c:1,5 |m a:red ab c"
    assert features("vw", line, drop=["n", "m^a", "a"]) == [{"b": 1, "m^ab": 1, "m^c": 1}]
    assert features("libsvm", "1 03:x 4:1 30:1 5:2", drop=["3", "5"]) == [{4: 1, 30: 1}]
    with pytest.warns(DataWarning, match="--drop names 'c', but rows has no such feature"):
        assert features("vw", "1 |m c", drop=["c", "d"], optional=["d"]) == [{"m^c": 1}]


def test_codes_can_be_categories():
    line = "1 | zip:00123 x:1 |n a:1e400 b:NA c"
    assert features("vw", line, categorical=["zip", "n"]) == [
        {"n^a=1e400": 1, "n^b": None, "n^c": 1, "x": 1, "zip=00123": 1}
    ]


def test_rows_to_predict_need_no_good_label():
    assert read("vw", "what -1 | a\n| b", labelled=False, target="price") == [
        (1, None, 1, {"a": 1}),
        (2, None, 1, {"b": 1}),
    ]


def test_initial_predictions_are_not_ignored_in_silence():
    with pytest.warns(DataWarning, match="initial predictions, such as '0.5'"):
        assert read("vw", "1 2 0.5 | a") == [(1, 1, 2, {"a": 1})]


@pytest.mark.parametrize(
    ("spec", "fields", "message"),
    [
        ("vw", {"target": "y"}, "Leave out --target"),
        ("vw", {"weight": "w"}, "whose weights follow the labels"),
        ("vw", {"carry": ["qid"]}, "only 'tag' and 'label'"),
        ("libsvm", {"weight": "weight"}, "has no weights"),
        ("libsvm", {"categorical": ["3"]}, "Leave out --categorical"),
        ("libsvm", {"drop": ["age"]}, "takes indices"),
    ],
)
def test_options_that_make_no_sense_are_refused(spec, fields, message):
    with pytest.raises(UsageError, match=message):
        blocks(spec, "1\n", **fields)
    if "target" not in fields and "carry" not in fields:
        assert features(spec, "1\n", optional=["w", "weight", "3", "age"], **fields) == [{}]


@pytest.mark.parametrize("spec", ["libsvm", "vw"])
def test_each_line_is_handed_over_before_more_is_read(spec):
    line, sent = b"1 3:1\n" if spec == "libsvm" else b"1 | a\n", []

    def pipe():
        for piece in itertools.cycle([line[:3], line[3:]]):
            sent.append(piece)
            yield piece

    stream = getattr(sparse_text, spec)().open(Request(chunks=pipe()))
    for count, block in zip(range(1, 5), stream.blocks, strict=False):
        assert (block.lines.tolist(), len(sent)) == ([count], 2 * count)


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        ("1 3:0.5 7:1\n", "libsvm"),
        ("\ufeff# made today\n\n+1\tqid:1\t3:1\t10:30\r\n-1\r\n1 2:1e-3 7", "libsvm"),
        ("1 " + "12:0.345 " * 5000, "libsvm"),
        ("1 | price:0.23 sqft:.25\n", "vw"),
        ("0.5 1 PFF/20091028|T PFF |f t1:-0.02\n", "vw"),
        ("|a x:1\n", "vw"),
        ("1 |w the cat\n-1 |w a dog\n1 |w it\n", "vw"),
        ("10:30\n11:45\n", None),
        ("1 10:30\n0 9:45\n", None),
        ("1\t10:30\t11:45\n", None),
        ("1\t2:1\n0\t0:3\n", None),
        ("y,time\n1,10:30\n", None),
        ("y score\n1 2:1\n0 0:3\n", None),
        ("1|10:30|2\n", None),
        ("1 | 10:30\n2 | 2024-01-05T11:45\n3 | 2024-01-05T11+01:00\n", None),
        ("1 | 16:9 | red\n", None),
        ("1 | good film\n-1 | dull\n", "vw"),
        ("1 B/07|u 71 |a 1 2\n2 R/0c|u 24 |a |c 8\n", "vw"),
        ("1 seen/1| a b\n unseen/2| a b\n", "vw"),
        ("1 | it\n2 |n it\n3 | :1\n", "vw"),
        ("-1.5 | 0:4.08 | 1:9.4\n", "vw"),
        ("1017\t1 |n a\n", "vw"),
        ("shared | s\n0:1.0:0.5 | a:1\n", "vw"),
        ("1 | 2.5\n2 | 3\n", None),
        ("1|New York\n2|New Delhi\n", None),
        ("1 | John Smith | 4\n2 | Ann Lee | 5\n", None),
        ("name | town\n1 | New York\n", None),
        ("1  |John Smith |4\n2  |Ann Lee    |5\n3  |Bo Li      |6\n", None),
        ("id | ratio\n1 | 16:9\n2 | 4:3\n", None),
        ("| a | b:1 |\n", None),
        ('1,"x | a:2 y"\n', None),
        ('{"y": 1, "t": "x | a:2 3:4"}\n', None),
        ("1\n2\n", None),
        ("", None),
    ],
    ids=range(34),
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_content_is_recognised_and_tables_are_not(head, expected, encoding):
    claims = [
        s
        for s in sparse_text.__all__
        if getattr(sparse_text, s)().recognises(head.encode(encoding))
    ]
    assert claims == [expected] * bool(expected)


@pytest.mark.parametrize("size", [2, 65, 700])
def test_names_that_start_alike_are_told_apart(size):
    chance = random.Random(size)
    lines, expected = [], []
    for length in range(26):
        line, sums = "1", {}
        for namespace in ("n" * length, "m" * (length // 2)):
            line += f" |{namespace}"
            for _ in range(size if len(namespace) == length else length % 2):
                feature = "a" * chance.choice([1, 7, 14, 22]) + "".join(
                    chance.choices("abé", k=chance.randrange(4))
                )
                value = chance.random()
                line += f" {feature}:{value}"
                name = f"{namespace}^{feature}".removeprefix("^")
                sums[name] = sums.get(name, 0.0) + value
        lines.append(line)
        expected.append(sums)
    assert features("vw", "\n".join(lines)) == expected


@pytest.mark.parametrize(
    "line",
    [
        "1017\t1 |n a",
        "2 |n:2 c:red b",
        "3 | a: 3",
        "3 |n a: red",
        "x\t1 2 'u |n a\tb:2",
        "1 2| a b",
    ],
)
def test_agrees_with_vowpal_wabbit(line):
    workspace = pytest.importorskip("vowpalwabbit").Workspace(quiet=True, noconstant=True)
    example, (row,) = workspace.parse(line), read("vw", line)
    assert (row.target, row.weight) == (
        example.get_simplelabel_label(),
        example.get_simplelabel_weight(),
    )
    assert sorted(row.features.values()) == sorted(value for _, value in example.iter_features())

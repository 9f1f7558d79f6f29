"""Reading in batches and parts gives what one batch and one part give."""

import csv
import gzip
import io
import json
import lzma
import pickle
import tempfile
import warnings
import zipfile
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from topictorch.corpus import Corpus, inputs, parts, read
from topictorch.corpus.notes import Log
from topictorch.corpus.parts import read_parts
from topictorch.corpus.readers import batches, dates, files, json_records
from topictorch.corpus.roles import labels_of
from topictorch.errors import InputError

N = 120
WORDS = ["tax", "law", "war", "peace", "trade", "farm", "école"]
DAYS = [date(2024, 2, 1) + timedelta(i // 8) for i in range(N)]  # only the last rows have a day past 12
TABLE = pl.DataFrame(
    {
        "n": [str(i) for i in range(N)],
        "date": [f"{day:%d/%m/%Y} {i % 24}:05" for i, day in enumerate(DAYS)],
        "party": ["labour"] * 20 + ["Labour", "NA", "Green", "Labour"] * 25,
        "text": [f'{WORDS[i % 7]}, "{WORDS[i % 5]}" and {WORDS[i % 3]}' for i in range(N)],
    }
)
ENCODER = Corpus.from_texts(TABLE["text"], language="en", max_df=1.0).encoder


def in_small_batches(monkeypatch):
    monkeypatch.setattr(files, "BATCH_BYTES", 400)
    monkeypatch.setattr(batches, "KEPT_BYTES", 0)
    monkeypatch.setattr(json_records, "_STEP", 7)
    monkeypatch.setattr(parts, "PART_ROWS", 25)


@pytest.fixture
def small(monkeypatch):
    in_small_batches(monkeypatch)


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def parquet(table):
    table.write_parquet(buffer := io.BytesIO(), row_group_size=30)
    return buffer.getvalue()


def workbook(table):
    table.write_excel(buffer := io.BytesIO())
    return buffer.getvalue()


CSV = TABLE.write_csv()
LATE_KEY = [row | ({"user": {"name": "x"}} if int(row["n"]) > 100 else {}) for row in TABLE.to_dicts()]
TEXTS = {f"data/{i % 2}/{i}.txt": text for i, text in enumerate(TABLE["text"])}
PARTIES = "party,side\nlabour,left\nLabour,left\nGreen,green\n"
INPUTS = {
    "csv": {"a.csv": CSV},
    "gzip": {"a.csv.gz": gzip.compress(CSV.encode("utf-16"))},
    "untidy csv": {"a.csv": "A title\n" + CSV.replace("\n40,", "\n\n40,") + CSV},
    "a late unnamed column": {"a.csv": CSV.replace("\n", ",\n")[:-1] + "x\n"},
    "a late stray quote": {"a.tsv": "n\ttext\n" + "1\ttax law\n" * N + '2\t"war\n3\tfarm\n'},
    "a survey": {"a.csv": ('Q1,text\nAge,Why?\n"{""ImportId"":1}",x\n' + "40,tax law\n" * 60) * 2},
    "a late key": {"a.jsonl.xz": lzma.compress("\n".join(map(json.dumps, LATE_KEY)).encode())},
    "a list": {"a.json": json.dumps(LATE_KEY, indent=1)},
    "late tokens": {"a.jsonl": '{"text": null}\n' * 60 + '{"text": ["tax", "law"]}\n' * 60},
    "parquet": {"a.parquet": parquet(TABLE)},
    "lines": {"a.txt": "\n".join(TABLE["text"]) + "\n" * 500 + "tax" + "\n" * 500},
    "workbook": {"a.xlsx": workbook(TABLE)},
    "counts": {"a.ldac": "2 0:1 1:2\n1 1:5\n" * 40, "vocab.txt": "tax\nlaw\n"},
    "documents": TEXTS | {"data/1/bad.txt.gz": gzip.compress(b"tax law" * 9)[:-9]},
    "zipped documents": {"a.zip": zipped(TEXTS | {"data/meta.csv": "file,year\n3.txt,1999\n"})},
    "tables that differ": {
        "a.zip": zipped(
            {
                "1.parquet": parquet(TABLE[:50].with_columns(pl.col("n").cast(int))),
                "2.csv.gz": gzip.compress(TABLE[50:90].rename({"party": "Party"}).write_csv().encode()),
                "3.jsonl": TABLE[90:].drop("party").with_columns(file=pl.lit("own")).write_ndjson(),
            }
        )
    },
    "metadata by key": {"a.csv": CSV, "meta": PARTIES},
    "metadata in order": {
        "a.txt": "\n".join(TABLE["text"]),
        "meta": TABLE.select("date", "party").write_csv(),
    },
}


def saved(folder, contents):
    """The options that read them."""
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    metadata = {"metadata": folder / "meta"} if "meta" in contents else {}
    return {"path": folder / next(iter(contents)).split("/")[0], **metadata}


def heard(action):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        return action(), [str(each.message) for each in caught]


@pytest.mark.parametrize("name", INPUTS)
def test_the_parts_together_are_the_whole(tmp_path, monkeypatch, name):
    options = saved(tmp_path, INPUTS[name])
    whole, said = heard(lambda: read(encoder=ENCODER, **options))
    (only,), _ = heard(lambda: list(read_parts(ENCODER, **options)))
    assert only.corpus(ENCODER).summary == whole.summary and only.corpus(ENCODER).rows.equals(whole.rows)

    in_small_batches(monkeypatch)
    found, _ = heard(lambda: pickle.loads(pickle.dumps(list(read_parts(ENCODER, **options)))))
    corpora, said_again = heard(lambda: [part.corpus(ENCODER) for part in read_parts(ENCODER, **options)])
    starts = range(0, len(whole), 25)
    assert [(p.number, p.first_row, p.n_rows, p.is_last) for p in found] == [
        (number, at, min(25, len(whole) - at), at == starts[-1]) for number, at in enumerate(starts)
    ]
    assert said_again == said and corpora[0].summary["reading"] == whole.summary["reading"]
    assert all(corpus.rows.schema == whole.rows.schema for corpus in corpora)
    assert pl.concat(corpus.rows for corpus in corpora).equals(whole.rows)
    assert (sparse.vstack([part.corpus(ENCODER).counts for part in found]) != whole.counts).nnz == 0
    if "date" in whole.rows:
        assert pl.concat(corpus.dates for corpus in corpora).to_list()[:N] == DAYS
    assert heard(lambda: read(encoder=ENCODER, **options))[0].rows.equals(whole.rows)


@given(st.lists(st.integers(0, 30), min_size=1, max_size=40), st.integers(1, 9), st.integers(1, 60))
@settings(max_examples=30)
def test_a_part_takes_rows_until_a_limit_stops_it(tmp_path_factory, sizes, most_rows, most_bytes):
    expected = [[]]
    for size in [*sizes, 1]:
        if expected[-1] and (len(expected[-1]) == most_rows or sum(expected[-1]) + size > most_bytes):
            expected.append([])
        expected[-1].append(size)
    file = tmp_path_factory.mktemp("parts") / "a.txt"
    file.write_text("".join("a" * size + "\n" for size in [*sizes, 1]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "BATCH_BYTES", 50)
        patch.setattr(parts, "PART_ROWS", most_rows)
        patch.setattr(parts, "PART_BYTES", most_bytes)
        found = [part.n_rows for part in read_parts(ENCODER, file, format="lines")]
    assert found == list(map(len, expected))


def test_the_labels_of_all_parts_are_brought_to_one_spelling(small):
    labels = pl.concat(part.corpus(ENCODER).groups for part in read_parts(ENCODER, TABLE, group="party"))
    counts = labels.to_frame().group_by("party", maintain_order=True).len()
    cleaned = labels.replace_strict(counts["party"], labels_of(counts["party"], "group", counts["len"]))
    assert cleaned.to_list() == ["Labour"] * 20 + ["Labour", None, "Green", "Labour"] * 25


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ({"a.csv": CSV + "1,2,3,4,5\n"}, r"5 cells in row 121 of .*\(line 122\)"),
        ({"a.csv": CSV + '1,2,3,"tax\n'}, "row 121 of .* is never closed"),
        (
            {"a.csv": "date,text\n" + '2020,"tax\nlaw"\n' * 99 + "However, the war\n"},
            "Line 200 .* part of a text",
        ),
        ({"a.csv": CSV + "1,02/14/2024,x,tax\n"}, "mixes day-first and month-first"),
        ({"a.jsonl": '{"text": "tax"}\n' * 99 + '{"text": "ta\n{"text": "law"}\n'}, "not valid JSON"),
        ({"a.csv.gz": gzip.compress(CSV.encode())[:-20]}, "damaged or cut short"),
    ],
)
def test_a_late_fault_stops_the_first_part(tmp_path, small, contents, message):
    with pytest.raises(InputError, match=message):
        next(read_parts(ENCODER, **saved(tmp_path, contents), date="date"))


@pytest.mark.parametrize("options", [{"group": "parti"}, {"where": "parti == 'Green'"}])
def test_a_misspelt_column_is_found_before_the_rest_is_read(tmp_path, small, options):
    with pytest.raises(InputError, match="parti"):
        next(read_parts(ENCODER, **saved(tmp_path, {"a.csv": CSV + "1,2,3,4,5\n"}), **options))


def test_a_file_that_changes_between_passes_is_refused(tmp_path, small):
    options = saved(tmp_path, {"data/1.csv": CSV, "data/2.csv": CSV})
    rest = read_parts(ENCODER, **options)
    next(rest)
    (tmp_path / "data" / "2.csv").write_text(TABLE[:9].write_csv(), encoding="utf-8")
    with pytest.raises(InputError, match="changed while"):
        list(rest)


def test_packed_tables_take_no_disk_and_count_once(tmp_path, small, monkeypatch):
    options = saved(tmp_path, {"a.zip": zipped({"1.csv": CSV, "2.csv.gz": gzip.compress(CSV.encode())})})
    monkeypatch.setattr(files, "MAX_RATIO", 1)
    monkeypatch.setattr(files, "ALLOWANCE", 2.5 * len(CSV))
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    assert [list(scratch.glob("*/*")) for _ in read_parts(ENCODER, **options)] == [[]] * 10
    monkeypatch.setattr(files, "ALLOWANCE", 1.9 * len(CSV))
    with pytest.raises(InputError, match="unpacks to more"):
        next(read_parts(ENCODER, **options))


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.jsonl", "a.parquet"])
def test_what_is_refused_whole_is_read_as_the_message_says(tmp_path, monkeypatch, name):
    table = pl.DataFrame({"text": [f"{'tax law ' * 20}{i}" for i in range(20_000)]})
    text = (table.write_ndjson() if "json" in name else table.write_csv()).encode()
    content = parquet(table) if "parquet" in name else gzip.compress(text) if "gz" in name else text
    options = saved(tmp_path, {name: content}) | {"max_df": 1.0}
    monkeypatch.setattr(inputs, "SMALL_BYTES", 1000)
    monkeypatch.setattr(files, "BATCH_BYTES", 50_000)
    monkeypatch.setenv("TOPICTORCH_MEMORY_GB", "0.001")
    for more in ({}, {"where": "'tax' in text"}, {"sample": 15_000}):
        with pytest.raises(InputError, match=r"data\.sample=[23]00 "):
            read(**options, **more)
    assert read(**options, sample=300).summary["input_rows"] == 20_000


CELLS = st.text('ab ,;\t"\n\\é\ufeff\0#', max_size=5)


@given(
    st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=12), st.sampled_from(",;\t"), st.integers(1, 60)
)
@settings(max_examples=60)
def test_a_csv_file_is_read_as_it_was_written_wherever_its_blocks_end(tmp_path_factory, pairs, mark, size):
    rows = [
        (f"r{i}", first.replace("\\", "") + "a", second.replace("\\", ""))
        for i, (first, second) in enumerate(pairs)
    ]
    file = tmp_path_factory.mktemp("blocks") / "a.csv"
    with file.open("w", newline="", encoding="utf-8") as stream:
        written = [tuple(cell.replace("\t", " ") for cell in row) for row in rows] if mark == "\t" else rows
        csv.writer(stream, delimiter=mark).writerows([("id", "text", "other"), *written])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "BATCH_BYTES", size)
        corpus = read(file, ENCODER, encoding="utf-8")
    found = zip(corpus.rows["id"], corpus.texts, corpus.rows["other"], strict=True)
    assert list(found) == [(key, text, other or None) for key, text, other in written]


def test_time_stamps_keep_their_own_days(small):
    seconds = np.random.default_rng(0).integers(1_600_000_000, 1_600_400_000, 300)
    moments = pl.from_epoch(pl.Series(seconds))
    for column in (
        seconds,
        seconds * 1000 + 999,
        seconds + 0.5,
        seconds / 86_400 + 25_569,
        *(moments.dt.strftime(form) for form in ("%a %b %d %H:%M:%S +0000 %Y", "%Y%m%d%H%M", "%Y%m%d%H")),
    ):
        assert read({"text": ["tax"] * 300, "date": column}, ENCODER).dates.equals(moments.dt.date())


@pytest.mark.parametrize("form", ["%d%b%Y:%H:%M:%S", "%H:%M:%S %d.%m.%Y", "%Y/%m/%d_%H:%M:%S,%f"])
def test_a_time_of_day_in_any_place_takes_no_room(monkeypatch, form):
    monkeypatch.setattr(dates, "_MOST_KEYS", 3)
    times = [datetime(2020, 1, 30) + timedelta(minutes=71 * i) for i in range(60)]
    found = dates.parse_dates(pl.Series([each.strftime(form) for each in times]), None, Log())
    assert found.to_list() == [each.date() for each in times]


def test_values_that_are_no_dates_are_not_tallied_without_end(monkeypatch):
    monkeypatch.setattr(dates, "_MOST_KEYS", 10)
    column = dates.DateColumn("date")
    for start in range(0, 1000, 5):
        column.add(pl.Series([f"x{i}" for i in range(start, start + 5)]), start)
    assert sum(map(len, column._tallies)) <= 25
    with pytest.raises(InputError, match="too many different values for dates, such as 'x0'"):
        column.reader(None, Log(), None)


def test_chosen_rows_keep_their_lists_and_records():
    words = pl.Series([f"a word that is long enough {i}" for i in range(9)])
    table = words.to_frame("text").with_columns(
        tags=pl.concat_list("text", "text"), user=pl.struct(bio="text"), raw=pl.col("text").cast(pl.Binary)
    )
    assert batches.compacted(table[::4]).equals(table[::4])


def sampled(source, n, **options):
    return [int(each) for each in read(source, ENCODER, sample=n, **options).rows["id"]]


def test_a_sample_is_the_same_however_the_input_is_cut(tmp_path, monkeypatch):
    expected = sampled(TABLE, 30, where="n >= 20")
    assert expected == sorted(set(expected)) and len(expected) == 30 and min(expected) > 20
    in_small_batches(monkeypatch)
    for name in ("csv", "a late key", "tables that differ"):
        corpus = read(encoder=ENCODER, **saved(tmp_path, INPUTS[name]), sample=30, where="n >= 20")
        assert corpus.rows["id"].cast(int).to_list() == expected == (corpus.rows["n"].cast(int) + 1).to_list()
        assert corpus.texts.to_list() == [TABLE["text"][row - 1] for row in expected]
        assert corpus.dates.to_list() == [DAYS[row - 1] for row in expected]
        assert corpus.summary["input_rows"] == 100 and "a random 30 of 100 rows" in " ".join(corpus.notes)


def test_every_set_of_rows_is_as_likely_a_sample():
    from scipy.stats import chisquare

    from topictorch.corpus.columns import ROW
    from topictorch.corpus.sampling import Sample

    drawn = []
    for seed in range(1000):
        sample = Sample(2, seed)
        for rows in ([0, 1, 2], [3, 4]):
            sample.add(pl.DataFrame({ROW: rows}))
        drawn.append(tuple(pl.concat(sample.batches())[ROW]))
    sets, times = np.unique(drawn, axis=0, return_counts=True)
    assert len(sets) == 10 and chisquare(times).pvalue > 0.01


@pytest.mark.parametrize("n", [N, N + 1])
def test_a_sample_of_all_rows_is_no_sample(n):
    whole, corpus = read(TABLE), read(TABLE, sample=n)
    assert corpus.summary == whole.summary and "input_rows" not in corpus.summary
    assert corpus.fingerprint == whole.fingerprint and corpus.rows.equals(whole.rows)


def test_samples_of_lists_counts_and_pandas_keep_their_rows_together():
    rows = np.array(sampled(TABLE, 9, sample_seed=5)) - 1
    assert list(rows + 1) != sampled(TABLE, 9)
    options = {"sample": 9, "sample_seed": 5}
    counts = np.arange(2 * N).reshape(N, 2) + 1
    assert (Corpus.from_counts(counts, ["a", "b"], **options).counts.toarray() == counts[rows]).all()
    corpus = Corpus.from_tokens([[f"w{i}"] for i in range(N)], **options)
    assert [corpus.vocabulary[word] for word in corpus.tokens] == [f"w{i}" for i in rows]
    frame = pytest.importorskip("pandas").DataFrame(TABLE.to_dict(as_series=False), index=range(500, 500 + N))
    assert list(read(frame, **options).index) == list(rows + 500)


def test_a_run_of_empty_lists_leaves_the_others_lists_of_words(tmp_path, small):
    records = [{"text": []}] * 200 + [{"text": ["new york", "tax"]}]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)), encoding="utf-8")
    encoder = Corpus.from_tokens([["new york", "tax"]]).encoder
    corpus = read(tmp_path / "a.jsonl", encoder)
    assert corpus.texts is None and corpus.counts.sum() == 2


@pytest.mark.parametrize("options", [{}, {"where": "q0 == 1"}])
def test_the_many_short_cells_of_a_survey_count_against_memory(tmp_path, monkeypatch, options):
    table = pl.DataFrame({"text": ["tax"] * 1000} | {f"q{i}": [1] * 1000 for i in range(50)})
    table.write_csv(tmp_path / "a.csv")  # 0.1 MB, and 0.8 MB in memory
    monkeypatch.setattr(inputs, "SMALL_BYTES", 0)
    monkeypatch.setenv("TOPICTORCH_MEMORY_GB", "0.0005")
    with pytest.raises(InputError, match=r"Reading 1,000 rows of .* data\.sample="):
        read(tmp_path / "a.csv", ENCODER, **options)


def test_a_huge_file_is_refused_unread(tmp_path, monkeypatch):
    (tmp_path / "a.tsv").write_text("id\ttext\n1\ttax\n", encoding="utf-8")
    monkeypatch.setattr(files.File, "size", 100e9)
    monkeypatch.setattr(files.File, "open", lambda _: pytest.fail("it was read"))
    monkeypatch.setenv("TOPICTORCH_MEMORY_GB", "16")
    with pytest.raises(InputError, match=r"needs about 110\.0 GB .* data\.sample=100000 fits"):
        read(tmp_path / "a.tsv", ENCODER)

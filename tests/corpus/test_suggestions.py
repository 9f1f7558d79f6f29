"""Accepting the suggested stop words breaks no phrase, and revives no pruned word."""

import pytest

from topictorch.cli.app import main
from topictorch.corpus import Corpus, read


def before_and_after(file, folder, **options):
    typed = [f"data.{name}={value}" for name, value in options.items()]
    assert main(["task=prepare", f"data.path={file}", f"out={folder / 'look'}", *typed]) == 0
    corpora = read(file, **options), read(file, stop_words=folder / "look" / "stop_words.txt", **options)
    return [dict(zip(each.vocabulary, each.counts.sum(0).A1, strict=True)) for each in corpora]


def test_a_word_marked_alone_stays_in_its_phrases():
    texts = ["New York is new, and its taxes."] * 5
    corpus = Corpus.from_texts(texts, stop_words=["New (alone)", "tax (alone)"], phrases=True)
    assert corpus.vocabulary == ["new york"]
    assert not read({"text": texts}, encoder=corpus.encoder).summary["unknown_words"]["terms"]
    assert Corpus.from_texts(texts, stop_words=["new"], phrases=True).vocabulary == ["taxes", "york"]
    assert Corpus.from_tokens([["new", "tax"]], stop_words=["new (alone)"]).vocabulary == ["tax"]


def test_a_word_marked_alone_makes_no_room_for_a_rarer_one():
    corpus = Corpus.from_texts(["tax law farm", "tax law"], max_words=2, stop_words=["tax (alone)"])
    assert corpus.vocabulary == ["law"]


def test_an_opening_is_removed_without_cutting_a_phrase_or_reviving_a_word(tmp_path):
    openings = [
        "A bill to amend title of",
        "A bill to amend the",
        "On the bill of",
        "Amend title,",
        "The",
    ]
    texts = [f"{openings[i % 5]} w{i % 61} and x{i % 59}, y{i % 53} or z{i % 47}." for i in range(400)]
    (tmp_path / "bills.txt").write_text("\n".join(texts))
    before, after = before_and_after(tmp_path / "bills.txt", tmp_path, phrases=True)
    assert "A bill to" in (tmp_path / "look" / "stop_words.txt").read_text()
    assert "bill" not in before and set(after) <= set(before)
    assert after["amend title"] == before["amend title"] == 160


NEWS_PHRASES = ["new york", "islamic state", "national security"]


@pytest.mark.parametrize(
    ("name", "options", "gone", "phrases"),
    [
        ("news_articles_2017", {}, "state national including", NEWS_PHRASES),
        ("news_articles_2017", {"stem": False, "min_df": 5}, "new state including", NEWS_PHRASES),
        ("bills_titles_107th", {}, "purposes bill", ["amend title", "provide assistance", "united states"]),
    ],
)
def test_real_corpora(real_data, tmp_path, name, options, gone, phrases):
    before, after = before_and_after(real_data / f"{name}.parquet", tmp_path, **options)
    assert not set(gone.split()) & set(after)
    assert [after[phrase] for phrase in phrases] == [before[phrase] for phrase in phrases]
    assert [term for term in after if term not in before and " " not in term] == []

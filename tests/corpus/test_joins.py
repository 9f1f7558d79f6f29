"""Metadata goes to the rows that its keys name, or is refused."""

import pandas as pd
import pytest

from topictorch.corpus import Corpus, read
from topictorch.errors import InputError

TEXTS = ["tax", "law", "farm", "rain"]


@pytest.fixture
def joined(folder):
    """The texts are tax, law, farm and rain, so a column `about` that repeats them shows a right join."""

    def join(header, rows, metadata, **options):
        table = "\n".join([f"{header},text", *map(",".join, zip(rows.split(), TEXTS, strict=True))])
        data = folder({"a.csv": table, "meta.csv": metadata.replace(" ", "\n")})
        return read(data / "a.csv", metadata=data / "meta.csv", **options)

    return join


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("header", "rows", "metadata", "options"),
    [
        ("doc_id", "A B C D", "id,about D,rain C,farm B,law A,tax", {"id": "doc_id"}),
        ("doc_id", "A B C D", "id,about D,rain C,farm B,law A,tax", {}),
        ("id", "A B C D", "about,speech rain,D farm,C law,B tax,A vote,E", {}),
        ("name", "A B C D", "speech,about D,rain C,farm B,law A,tax", {}),
        ("name", "A B C D", "id,name,about 1,D,rain 2,C,farm 3,B,law 4,A,tax", {}),
        ("id", "1 2 3 4", ",nr,about 1,4,rain 2,3,farm 3,2,law 4,1,tax", {}),
        ("doc_id", "1 2 3 4", "id,about 4.0,rain 3.0,farm 2.0,law 1.0,tax", {"id": "doc_id"}),
        ("nr", "11 12 13 14", "case,about 14,rain 13,farm 12,law 11,tax", {}),
        ("id", "1 2 3 4", "id,rank,about 1,4,tax 2,3,law 3,2,farm 4,1,rain", {}),
        ("doc", "1 2 3 4", "id,doc,about 1,4,rain 2,3,farm 3,2,law 4,1,tax", {"id": "doc"}),
        ("id,doc", "1,A 2,B 3,C 4,D", "id,doc,about 1,D,rain 2,C,farm 3,B,law 4,A,tax", {"id": "doc"}),
        ("id", "3 1 4 2", "case,about 1,law 2,rain 3,tax 4,farm", {}),
        ("id", "é B C D", "id,about D,rain C,farm B,law e\u0301,tax", {}),
        ("id", "a A b B", "id,about B,rain b,farm A,law a,tax", {}),
        ("id", "7 7 8 8", "id,about 7,tax 7,law 8,farm 8,rain", {}),
        ("land,year", "FR,1 FR,2 DE,1 DE,2", "land,year,about DE,2,rain DE,1,farm FR,2,law FR,1,tax", {}),
        ("wave", "1 1 2 2", "about tax law farm rain", {}),
        ("wave", "1 1 2 2", "round,about 1,tax 1,law 2,farm 2,rain", {}),
        ("wave", "1 1 1 2", "sex,about 2,tax 1,law 2,farm 1,rain", {}),
        ("id,wave", "7,1 7,2 8,1 8,2", "id,wave,about 8,2,rain 8,1,farm 7,2,law 7,1,tax", {}),
        ("id,wave", "7,1 7,2 8,1 8,2", "id,wave,about 7,2,law 7,1,tax 8,2,rain 8,1,farm", {}),
        ("id,mp_id", "1,2 2,1 3,2 4,2", "id,about 4,rain 3,farm 2,law 1,tax", {}),
        ("id,mp_id", "1,2 2,1 3,2 4,2", "id,about 5,vote 4,rain 3,farm 2,law 1,tax", {"id": "id"}),
        ("id,mp_id", "1,2 2,1 3,2 4,2", "id,mp_id,about 5,1,vote 4,2,rain 3,2,farm 2,1,law 1,2,tax", {}),
        ("id,reply_id", "A,B B,A C,A D,A", "id,about E,vote D,rain C,farm B,law A,tax", {}),
    ],
)
def test_each_row_gets_its_own_metadata(joined, header, rows, metadata, options):
    assert joined(header, rows, metadata, **options).rows["about"].to_list() == TEXTS


def test_many_documents_may_share_a_row(joined):
    corpus = joined(
        "id,speaker", "1,Jo 2,Al 3,Jo 4,Al", "name,party Al,Red Bo,Tan Jo,Blue Di,Tan", group="party"
    )
    assert corpus.groups.to_list() == ["Blue", "Red", "Blue", "Red"]
    for options in ({}, {"id": "id"}):
        corpus = joined("id,mp_id", "1,2 2,1 3,2 4,2", "mp_id,party 1,Red 2,Blue 3,Tan 4,Tan", **options)
        assert corpus.rows["party"].to_list() == ["Blue", "Red", "Blue", "Blue"]


@pytest.mark.parametrize(
    ("header", "rows", "metadata", "message"),
    [
        ("doc_id", "A B C D", "id,party W,a X,b Y,c Z,d", "holds the documents' doc_id"),
        ("id", "A B C D", "party e f g h", "add the column id"),
        ("id", "3 1 2 4", ",party 1,a 2,b 3,c 4,d", "add the column id"),
        ("id", "001 002 003 004", "id,party 4,a 3,b 2,c 1,d", "such as '001'"),
        ("wave", "1 1 2 2", "id,party 4,a 3,b 2,c 1,d", "remove it from"),
        ("wave", "1 1 2 2", "wave,party 2,a 2,b 1,c 1,d", "may be in another order"),
        ("id", "A B C D", "id,party A,a A,b C,c D,d", "several rows for the id 'A'"),
        ("id", "A B C D", "sender,receiver A,B B,C C,D D,A", "sender or receiver"),
        ("id,mp", "1,Jo 2,Jo 3,Al 4,Jo", "id,mp,party 1,Al,Red 2,Jo,Tan", "id or mp"),
        ("id,doc", "1,A 2,B 3,C 4,D", "id,doc 1,D 2,C 3,B 4,A", "id or doc"),
        ("respondent", "11 12 13 14", "person,party 15,a 13,b 12,c 11,d", "person .* documents' respondent"),
        ("respondent", "001 002 003 004", "case,party 4,a 3,b 2,c 1,d", "in another order"),
        ("code", "A B C D", "kennung d c b a", "in another order"),
        ("file", "A.txt B.txt C.txt D.txt", "document D C B A", "in another order"),
        ("speaker", "11 12 11 13", "mp 14 13 12 11", "in another order"),
        ("land,year", "FR,1 FR,2 DE,1 DE,2", "iso,yr DE,1 DE,2 FR,1 FR,2", "iso .* documents' land"),
        ("land,year", "FR,1 FR,2 DE,1 DE,2", "land,yr FR,2 FR,1 DE,2 DE,1", "yr .* documents' year"),
        ("post_id,user_id", "1,5 2,5 3,1 4,5", "id,name 1,a 2,b 3,c 4,d 5,e", "post_id or their user_id"),
        ("id,party", "1,2 2,2 3,1 4,1", "id,name 1,Red 2,Tan", "id or their party"),
    ],
)
def test_a_join_in_doubt_is_refused(joined, header, rows, metadata, message):
    with pytest.raises(InputError, match=message):
        joined(header, rows, metadata)


def test_the_texts_themselves_may_be_the_key(joined):
    corpus = joined("wave", "1 1 2 2", "text,about rain,rain farm,farm law,law tax,tax")
    assert corpus.rows["about"].to_list() == TEXTS and corpus.rows.columns == [
        "id",
        "wave",
        "about",
        "status",
    ]


def test_lines_take_their_ids_in_order_unless_these_are_line_numbers(folder):
    data = folder(
        {
            "a.txt": "tax\nlaw\n",
            "named.csv": "id,party\nB,Red\nA,Tan\n",
            "back.csv": "id,party\n2,Red\n1,Tan\n",
        }
    )
    assert read(data / "a.txt", metadata=data / "named.csv").rows["id"].to_list() == ["B", "A"]
    with pytest.raises(InputError, match="out of order"):
        read(data / "a.txt", metadata=data / "back.csv")


def test_tables_in_memory_are_joined_on_their_keys_too(folder):
    data = folder({"meta.csv": "id,about\nB,law\nA,tax\n"})
    frame = {"doc_id": ["A", "B"], "text": ["tax", "law"]}
    assert read(frame, metadata=data / "meta.csv").rows["about"].to_list() == ["tax", "law"]
    corpus = Corpus.from_texts(["tax", "law"], ["A", "B"], {"id": ["B", "A"], "about": ["law", "tax"]})
    assert corpus.rows["about"].to_list() == ["tax", "law"]


def test_ids_in_python_find_their_rows_or_are_refused():
    backwards = pd.DataFrame({"about": TEXTS[::-1]}, index=list("DCBA"))
    assert Corpus.from_texts(TEXTS, list("ABCD"), backwards).rows["about"].to_list() == TEXTS
    with pytest.raises(InputError, match="lacks the id 'D'"):
        Corpus.from_texts(TEXTS, list("ABCD"), {"id": list("XCBA")})
    with pytest.raises(InputError, match="in another order"):
        Corpus.from_texts(TEXTS, list("ABCD"), {"name": list("DCBA")})
    ranked = Corpus.from_texts(TEXTS, [1, 2, 3, 4], {"rank": [4, 3, 2, 1], "about": TEXTS})
    assert ranked.rows["about"].to_list() == TEXTS


def test_pandas_objects_in_different_orders_are_refused():
    frame = pd.DataFrame({"text": TEXTS, "about": TEXTS})
    shuffled, filtered = frame.iloc[[2, 0, 3, 1]], frame.iloc[[0, 2, 3]]
    for texts, metadata in ((shuffled, shuffled), (filtered, filtered.reset_index(drop=True))):
        corpus = Corpus.from_texts(texts.text, metadata=metadata[["about"]])
        assert corpus.rows["about"].to_list() == texts.text.tolist()
    with pytest.raises(InputError, match="different orders"):
        Corpus.from_texts(shuffled.text, metadata=frame[["about"]])
    corpus = read(shuffled, text="text")
    assert corpus.subset(shuffled.about == "tax").rows["about"].to_list() == ["tax"]
    with pytest.raises(InputError, match="different orders"):
        corpus.subset(frame.about == "tax")

"""Word and PDF files, alone and among others."""

import io
import shutil
import zipfile
import zlib

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from topictorch.corpus import read
from topictorch.corpus.notes import Log
from topictorch.corpus.readers import word_pdf
from topictorch.corpus.readers.files import File
from topictorch.errors import InputError, TopictorchWarning

PICTURE = b"BI /W 1 /H 1 /BPC 8 /CS /G ID \x80 EI"
LOCK = b"/Encrypt <</Filter /Standard /V 1 /R 2 /P -4 /O (%b) /U (%b)>> /ID [(a) (a)]" % (
    b"o" * 32,
    b"u" * 32,
)


def lines(*texts):
    return b"BT /F 12 Tf 14 TL 50 700 Td %b ET" % b" ".join(
        b"(%b) '" % text.encode("cp1252") for text in texts
    )


def pdf(*pages, trailer=b""):
    kids = b" ".join(b"%d 0 R" % (3 + 2 * i) for i in range(len(pages)))
    font = b"<</Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding>>"
    objects = [
        b"<</Type /Catalog /Pages 2 0 R>>",
        b"<</Type /Pages /Count %d /Kids [%b]>>" % (len(pages), kids),
    ]
    for content in map(zlib.compress, pages):
        objects += [
            b"<</Type /Page /Parent 2 0 R /Contents %d 0 R /Resources <</Font <</F %b>>>>>>"
            % (len(objects) + 2, font),
            b"<</Length %d /Filter /FlateDecode>>\nstream\n%b\nendstream" % (len(content), content),
        ]
    body = b"".join(b"%d 0 obj\n%b\nendobj\n" % pair for pair in enumerate(objects, 1))
    return b"%%PDF-1.4\n%btrailer <</Root 1 0 R %b>>\n%%%%EOF" % (body, trailer)


def word(*paragraphs, document=None):
    document, buffer = document or docx.Document(), io.BytesIO()
    for paragraph in paragraphs:
        document.add_paragraph(paragraph)
    document.save(buffer)
    return buffer.getvalue()


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.fixture
def files(tmp_path):
    def make(contents):
        for name, content in contents.items():
            (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "data" / name).write_bytes(content)
        return tmp_path / "data"

    return make


@pytest.mark.filterwarnings("error")
def test_a_document_for_each_file_in_a_folder_or_zip(files, tmp_path):
    data = files(
        {
            "left/a.docx": word("Café tax", "Date: today", "_" * 30, "Body", "law"),
            "left/~$a.docx": b"lock",
            "right/b.PDF": pdf(lines("Café farm", "rain"), lines("vote")),
            "right/c.txt": b"navy",
            "meta.csv": b"name,party\nc,Tan\nb.pdf,Blue\na,Red\n",
        }
    )
    for path in (data, shutil.make_archive(tmp_path / "packed", "zip", data)):
        corpus = read(path, language="en")
        assert corpus.texts.to_list() == [
            f"Café tax\nDate: today\n{'_' * 30}\nBody\nlaw",
            "Café farm\nrain\nvote",
            "navy",
        ]
        assert corpus.rows.rows() == [
            ("left/a.docx", "left", "a", "Red", "ok"),
            ("right/b.PDF", "right", "b.pdf", "Blue", "ok"),
            ("right/c.txt", "right", "c", "Tan", "ok"),
        ]
    assert [len(read(data / name, language="en")) for name in ("left/a.docx", "right/b.PDF")] == [1, 1]


def test_a_pdfs_hyphens_keep_their_line_ends(files):
    data = files(
        {"a.pdf": pdf(lines("the govern-", "ment is cross-", "sectional, well-known par-"), lines("ties"))}
    )
    pages = word_pdf._pdf_pages(File(data / "a.pdf", "a.pdf"), Log())
    assert "\n".join(pages) == "the govern-\nment is cross-\nsectional, well-known par-\nties"


def test_a_word_file_reads_as_it_is_shown(files):
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Confidential"
    document.add_paragraph("Interview").paragraph_format.tab_stops.add_tab_stop(100)
    table = document.add_table(2, 2)
    table.cell(0, 0).merge(table.cell(0, 1)).text = "merged"
    table.cell(1, 0).text, table.cell(1, 1).text = "Jo", "tax\tlaw"
    run, box = (
        "<w:r><w:t>{}</w:t></w:r>".format,
        "<w:txbxContent><w:p><w:r><w:t>box</w:t></w:r></w:p></w:txbxContent>",
    )
    document.add_paragraph()._p.addnext(
        parse_xml(
            f'<w:p {nsdecls("w")} xmlns:mc="m">{run("gov")}<w:ins>{run("ern")}</w:ins>'
            f"<w:del><w:r><w:delText>gone</w:delText></w:r></w:del><w:moveFrom>{run('moved')}</w:moveFrom>"
            f"<w:r><mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback></w:r>"
            f'<w:hyperlink>{run("farm")}</w:hyperlink><w:r><w:br w:type="page"/></w:r>{run("rain")}</w:p>'
        )
    )
    text = read(files({"a.docx": word(document=document)})).texts[0]
    assert text.split() == ["Interview", "merged", "Jo", "tax", "law", "govern", "box", "farm", "rain"]


FAULTY = {
    "scan.pdf": (pdf(PICTURE), "a PDF with no text, such as a scan"),
    "locked.pdf": (pdf(lines("tax"), trailer=LOCK), "protected by a password"),
    "cut.pdf": (pdf(lines("tax"))[:60], "damaged or cut short"),
    "empty.pdf": (b"", "damaged or cut short"),
    "locked.docx": (b"\xd0\xcf\x11\xe0" + bytes(600), "protected by a password"),
    "cut.docx": (word("tax")[:-99], "damaged or cut short"),
    "broken.docx": (zipped({"word/document.xml": "<w:p"}), "damaged or cut short"),
    "old.doc": (b"\xd0\xcf\x11\xe0" + bytes(600), "an old Word file"),
    "open.odt": (zipped({"mimetype": "text", "content.xml": "<a/>"}), "an office file of another kind"),
    "binary.txt": (bytes(range(256)) * 4, "not a text file"),
    "cut.txt.gz": (b"\x1f\x8b\x08", "damaged or cut short"),
}


@pytest.mark.parametrize("name", FAULTY)
def test_a_file_that_cannot_be_read_keeps_its_row(files, tmp_path, name):
    content, reason = FAULTY[name]
    data = files({name: content, "z.txt": b"tax law\nfarm"})
    for path in (data, shutil.make_archive(tmp_path / "packed", "zip", data)):
        with pytest.warns(TopictorchWarning, match=f"1 file could not be read.*{name}"):
            assert read(path).rows.rows() == [(name, f"unreadable: {reason}"), ("z.txt", "ok")]
    with pytest.raises(InputError, match=name):
        read(data / name)


def test_scanned_pages_behind_a_cover_are_reported(files):
    with pytest.warns(TopictorchWarning, match="only a picture on 2 pages"):
        read(files({"a.pdf": pdf(lines("cover"), PICTURE, PICTURE)}))


def test_nexis_exports_in_word_keep_their_articles_among_other_files(files):
    article = [
        "Tax news",
        "The Post",
        "January 11, 2010",
        "Length: 2 words",
        "Body",
        "tax law",
        "End of Document",
    ]
    listing = word("Date and Time: today", "Job Number: 7", "Documents (2)", "1. Tax news")
    data = files(
        {"a.docx": word(*article * 2), "b.docx": word("farm"), "c.docx": b"PK", "list.docx": listing}
    )
    with pytest.warns(TopictorchWarning, match=r"c\.docx is damaged"):
        corpus = read(data)
    assert corpus.texts.to_list() == ["tax law", "tax law", "farm", None]
    assert corpus.rows["file"].to_list() == ["a.docx", "a.docx", "b.docx", "c.docx"]


def test_a_questionnaire_beside_a_table_is_no_document(files):
    with pytest.warns(TopictorchWarning, match=r"Skipped 1 file.*questions\.pdf"):
        corpus = read(files({"answers.csv": b"id,text\n1,tax\n", "questions.pdf": pdf(lines("Why?"))}))
    assert corpus.texts.to_list() == ["tax"]


@pytest.mark.parametrize("name", ["a.docx", "a.pdf"])
def test_packed_documents_are_held_to_the_limits(files, monkeypatch, name):
    monkeypatch.setattr("topictorch.corpus.readers.files.ALLOWANCE", 100_000)
    blanks = b" " * 2_000_000
    content = (
        pdf(lines("tax") + blanks) if name == "a.pdf" else zipped({"word/document.xml": b"<a/>" + blanks})
    )
    with pytest.raises(InputError, match="more than the limit of 200 times"):
        read(files({name: content}))

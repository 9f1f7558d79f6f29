"""The text of Word and PDF files."""

import mmap
import re
import threading
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress

from topictorch.corpus.inputs import require_memory
from topictorch.corpus.notes import Log, counted
from topictorch.corpus.readers.files import (
    File,
    Request,
    UnreadableError,
    check_size,
    damaged_file,
    opened_zip,
)

OFFICE_CONTAINER = b"\xd0\xcf\x11\xe0"  # begins Office's old files, and its encrypted new ones
WORD_BODY = re.compile(r"word/document\d*\.xml")
_WORD_NOTES = ("word/footnotes.xml", "word/endnotes.xml")
_WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
_STRICT_WORD = "http://purl.oclc.org/ooxml/wordprocessingml/main"
# A second copy of each text box for old programs, and what tracked changes took away.
_NOT_SHOWN = ("{*}Fallback", "{*}moveFrom", "{*}del", "{*}pPr")
_BYTES_A_BYTE_OF_XML = 8

_PDFIUM = threading.Lock()  # it serves one thread at a time
# pdfium puts a mark of its own in place of a hyphen and the line end after it.
_PDF_HYPHEN = re.compile("[\x02\ufffe]\n?|[-\xad\u2010] *\n")
_PDF_STREAM = re.compile(rb">>\s*stream\r?\n")
_BLOCK = 1 << 14


def as_plain_text(file: File, kind: str, request: Request) -> File:
    """A text file in the scratch folder, under the name of this Word or PDF file."""
    with file.on_disk() as file:
        parts = filter(None, _word_parts(file) if kind == "word" else _pdf_pages(file, request.log))
        blocks = (b"\n" * (number > 0) + part.encode(errors="replace") for number, part in enumerate(parts))
        return File(request.scratch.write(file, blocks), file.name, "utf-8", is_converted=True)


def _word_parts(file: File) -> Iterator[str]:
    """The body and the notes, a paragraph to a line.

    python-docx's own list of paragraphs leaves out tables, text boxes and tracked insertions.
    """
    from docx.oxml import parse_xml

    if file.magic.startswith(OFFICE_CONTAINER):
        raise _locked(file)
    line_ends = [f"{{{_WORD}}}{tag}" for tag in ("p", "br", "cr")]
    characters = [f"{{{_WORD}}}{tag}" for tag in ("t", "tab", "ptab", "noBreakHyphen")]
    with opened_zip(file) as archive:
        names = archive.namelist()
        bodies = [name for name in names if WORD_BODY.fullmatch(name)]
        if not bodies:
            raise damaged_file(file, ValueError("it has no body"))
        for name in [bodies[0], *(name for name in _WORD_NOTES if name in names)]:
            require_memory(_BYTES_A_BYTE_OF_XML * archive.getinfo(name).file_size, f"Reading {file.name}")
            try:
                root = parse_xml(archive.read(name).replace(_STRICT_WORD.encode(), _WORD.encode(), 1))
            except SyntaxError as error:
                raise damaged_file(file, error) from None
            for node in list(root.iter(*_NOT_SHOWN)):
                node.getparent().remove(node)
            for box in list(root.iter("{*}txbxContent")):  # the paragraph around it goes on after it
                box.append(box.makeelement(line_ends[0]))
            nodes = root.iter(*line_ends, *characters)
            yield "".join("\n" if node.tag in line_ends else str(node) for node in nodes).strip()


def _pdf_pages(file: File, log: Log) -> Iterator[str]:
    import pypdfium2 as pdfium

    _check_streams(file)
    n_read = n_pictured = 0
    try:
        with _PDFIUM, closing(pdfium.PdfDocument(file.path)) as document:
            for page in document:
                with closing(page):
                    text = page.get_textpage().get_text_bounded().strip()
                    has_words = any(map(str.isalpha, text))
                    n_read += has_words
                    n_pictured += not has_words and any(page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE]))
                yield _PDF_HYPHEN.sub("-\n", re.sub("\r\n?", "\n", text)).rstrip("\n")
    except pdfium.PdfiumError as error:
        is_locked = error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY)
        raise _locked(file) if is_locked else damaged_file(file, error) from None
    if not n_read:
        raise UnreadableError(
            f"{file.name} has no text, as a scanned PDF has none; run text recognition (OCR) on it first.",
            "a PDF with no text, such as a scan",
        )
    if n_pictured >= n_read:
        log.warn(
            f"{file.name} has only a picture on {counted(n_pictured, 'page')}; "
            "if these are scans, run text recognition (OCR) on it first."
        )


def _check_streams(file: File) -> None:
    """Hold a PDF's packed parts to the limits, as pdfium has none. It never unpacks pictures for text."""
    size, total = file.path.stat().st_size, 0
    if not size:
        return
    with file.path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        for start in [found.end() for found in _PDF_STREAM.finditer(data)]:
            if re.search(rb"/Subtype\s*/Image", data[max(start - 1000, 0) : start].rpartition(b" obj")[2]):
                continue
            unpacker = zlib.decompressobj()
            with suppress(zlib.error):
                while not unpacker.eof and start < size:
                    total += len(unpacker.decompress(data[start : start + _BLOCK]))
                    check_size(file.name, total, size)
                    start += _BLOCK


def _locked(file: File) -> UnreadableError:
    return UnreadableError(
        f"{file.name} is protected by a password; save a copy without one.", "protected by a password"
    )

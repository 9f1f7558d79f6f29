"""Newspaper archives' exports, many articles to a file: Nexis, Factiva and ProQuest."""

import re
from collections.abc import Iterable
from html.parser import HTMLParser

import polars as pl

from topictorch.corpus.readers.dates import parse_date
from topictorch.corpus.readers.files import File, Request, UnreadableError
from topictorch.errors import InputError

Article = dict[str, str | None]

_COLUMNS = ("title", "date", "outlet", "byline", "section", "text")

_NEXIS_START = re.compile(r"^ *(?:\d+ of \d+ DOCUMENTS?|Do[ck]ument \d+ (?:of|von|de|van) \d+) *$", re.M)
_NEXIS_HEAD = (
    "BYLINE|SECTION|LENGTH|DATELINE|HIGHLIGHT|SOURCE|SERIES|AUTOR|RUBRIK|LÄNGE|AUTEUR|RUBRIQUE|LONGUEUR"
)
_NEXIS_FOOT = (
    "LOAD-DATE|LANGUAGE|PUBLICATION-TYPE|DOCUMENT-TYPE|JOURNAL-CODE|GRAPHIC|SUBJECT|PERSON|ORGANIZATION|"
    "COMPANY|TICKER|INDUSTRY|GEOGRAPHIC|COUNTRY|STATE|CITY|URL|NOTES|TYPE|CORRECTION|CORRECTION-DATE|"
    "DISTRIBUTION|UPDATE|SPRACHE|PUBLIKATIONSTYP|GRAFIK|DATE-CHARGEMENT|LANGUE|TYPE-PUBLICATION"
)
_HEAD_FIELD = re.compile(rf"({_NEXIS_HEAD}):\s*(.*)", re.I | re.S)
_FOOT_FIELD = re.compile(rf"({_NEXIS_FOOT}):")
_COPYRIGHT = re.compile(r"(?:Copyright|©|\(c\))\s*(?:©|\(c\))?\s*\d{4}\b|All Rights Reserved", re.I)
_NEXIS_NAMES = {"autor": "byline", "auteur": "byline", "rubrik": "section", "rubrique": "section"}
_UNI_END = "End of Document"
_UNI_LIST = re.compile(r"(?=(?:.*\n){0,30}(?:Date and Time:|Documents? \(\d))(?:.*\n){0,9}Job Number:")
_UNI_LABEL = re.compile(rf"(?:Section|Length|Byline):|(?i:{_COPYRIGHT.pattern})")
_UNI_FOOT = re.compile(r"Load-Date:|(?:Classification|Graphic|Notes)$")

_FACTIVA_CODES = {"title": "HD", "date": "PD", "outlet": "SN", "byline": "BY", "section": "SE"}

_PROQUEST_RULE = re.compile(r"^_{60} *$", re.M)
_PROQUEST_FIELD = re.compile(
    r"^(Title|Publication (?:title|date|year|info|subject)|Full text|Author|Section|Abstract(?: \(\w+\))?|"
    r"Links|Subject|Location|People|Company / organization|Pages|Publisher|(?:Place|Country) of publication|"
    r"ISSN|Source type|Language of publication|Document (?:type|URL)|ProQuest document (?:ID|link)|Copyright|"
    r"Last updated|Database|Credit|Illustration|Business indexing term|Identifier / keyword): ?",
    re.M,
)
_PROQUEST_NAMES = {"title": "Title", "outlet": "Publication title", "byline": "Author", "section": "Section"}
_PROQUEST_NAMES |= {"id": "ProQuest document ID", "date": "Publication date"}

# Checked in order. Those that can be read come first.
_SIGNATURES = {
    # Before Nexis, since ProQuest also numbers its records "Document 1 of 9".
    "proquest": r"^_{60} *\n(?:.*\n){0,400}?(?:Full [Tt]ext|Publication title|ProQuest document ID): ?",
    "nexis": _NEXIS_START.pattern,
    "nexis_uni": r"^Length:\s\d+ words\n(?:.*\n){0,30}Body$|^Body\n(?:.*\n){0,300}Load-Date:",
    "factiva": r"<td[^<>]{0,80}class=.?index.?[^<>]{0,80}>\s*(?:<\w+\s*/?>\s*){0,3}(?:HD|PD|SN|LP)\b",
    "a Factiva export without field codes (choose Full Article/Report plus Indexing, and save as HTML)": (
        r"class=.articleParagraph|^(?:AN\s+)?Document [A-Za-z0-9]{25}\s*$"
    ),
    "a Westlaw export": r"\b\d{4} WLNR \d+|^End of Document\s+©.{0,10}Thomson Reuters",
    "a NewsBank export": r"infoweb\.newsbank\.com|^Record Number: ?\w+$",
    "a Gale export": r"^Gale Document Number: ?GALE",
    "a Europresse export": r"class=.DocPublicationName|^Certificat émis le",
    "a Web of Science export": r"\AFN (?:Clarivate|Thomson|ISI)",
    "a PubMed export": r"^PMID- \d+$",
    "a list of references in RIS": r"^TY  - [A-Z]+ *$",
    "a list of references in BibTeX": r"^@(?i:article|book|inproceedings|misc)\{[^\s,]*,\s*$",
    "an RTF file": r"\A\{\\rtf",
    "an HTML page": r"\A\s*(?:<\?xml[^>]*>\s*)?(?:<!--.{0,300}-->\s*)?<(?i:!doctype html|html)",
    "an XML file": r"\A\s*<\?xml",
}
_PATTERNS = {kind: re.compile(pattern, re.M) for kind, pattern in _SIGNATURES.items()}
# Ruled-off records that repeat a label, as every archive's text export has.
_RULE = re.compile(r"^ *(?:[-_=*]{20,}|\f) *$", re.M)
_LABEL = re.compile(r"^(title|headline|source|date|byline|author|publication|body|text) ?:", re.M | re.I)


def kind_of_export(head: str) -> str | None:
    """A key of READERS, or the name of a kind that cannot be read, or None for ordinary text."""
    head = _plain(head)
    kind = next((kind for kind, pattern in _PATTERNS.items() if pattern.search(head)), None)
    if kind is None and len(_RULE.findall(head)) >= 2:
        labels = [label.lower() for label in _LABEL.findall(head)]
        if sum(labels.count(label) >= 2 for label in set(labels)) >= 2:
            return "an archive's export of an unknown kind"
    return kind


def kind_of_document(text: str) -> str | None:
    """The same for a Word or PDF file. Prose may quote any format, so only an archive's own marks count."""
    if _UNI_LIST.match(text) or (_UNI_END in text and re.search(r"^Body\s*$", text, re.M)):
        return "nexis_uni"
    kind = kind_of_export(text[:100_000]) or ""
    is_archive = kind in READERS or kind.startswith(("a Factiva", "a NewsBank", "a Gale", "a Europresse"))
    return kind if is_archive else None


def refusal(file: File, kind: str) -> UnreadableError:
    may_be_text = file.is_converted or re.search("HTML|XML|unknown", kind)
    if re.search("old Word|RTF|office", kind):
        advice = "save it as DOCX or PDF"
    else:
        advice = (
            "use a table with a row for each document, "
            "or an export from Nexis (TXT or DOCX), Factiva (HTML) or ProQuest (TXT)"
        )
    advice += "; if each file is one document, set data.format=text" if may_be_text else ""
    return UnreadableError(f"{file.name} is {kind}, which cannot be read; {advice}.", kind.partition(" (")[0])


def _plain(text: str) -> str:
    return "\n".join(line.rstrip(" \t") for line in text.replace("\xa0", " ").split("\n"))


def _table(articles: Iterable[Article], file: File) -> pl.DataFrame:
    rows = [{**article, "date": _iso(article.get("date"))} for article in articles]
    if not rows:
        raise InputError(f"{file.name} holds no articles; export them again, with their full text.")
    columns = {name: [row.get(name) or None for row in rows] for name in ("id", *_COLUMNS)}
    table = pl.DataFrame(columns, dict.fromkeys(columns, pl.String))
    return table.drop("id") if table["id"].has_nulls() else table


def _iso(written: str | None) -> str | None:
    day = parse_date(written) if written else None
    return day.isoformat() if day else written


def _fields(paragraphs: list[str]) -> Article:
    found = [match for paragraph in paragraphs if (match := _HEAD_FIELD.match(paragraph))]
    return {_NEXIS_NAMES.get(match[1].lower(), match[1].lower()): match[2] for match in found}


def _is_date_line(line: str) -> bool:
    is_labelled = _HEAD_FIELD.match(line) or _COPYRIGHT.match(line)
    return len(line) < 90 and not is_labelled and bool(parse_date(line))


def read_nexis(file: File, request: Request) -> pl.DataFrame:
    return _table(map(_nexis_article, _NEXIS_START.split(_plain(file.text()))[1:]), file)


def _nexis_article(record: str) -> Article:
    """Outlet, date and title, labelled fields, the body, more fields, and a copyright notice."""
    blocks = [block.strip() for block in re.split(r"\n\s*\n", record) if block.strip()]
    paragraphs = [" ".join(block.split()) for block in blocks]  # lines are wrapped at 80 columns
    dates = [
        (i, line)
        for i, block in enumerate(blocks[:5])
        for line in block.split("\n")
        if _is_date_line(line.strip())
    ]
    date_at, date = dates[0] if dates else (0, None)
    fields = [i for i, block in enumerate(paragraphs[: date_at + 6]) if _HEAD_FIELD.match(block)]
    start = first_field = fields[0] if fields else date_at + 2
    while start < len(paragraphs) and _HEAD_FIELD.match(paragraphs[start]):
        start += 1
    end = next((i for i in range(start, len(blocks)) if blocks[i].startswith("LOAD-DATE:")), len(blocks))
    while end > start and (_FOOT_FIELD.match(paragraphs[end - 1]) or _COPYRIGHT.match(paragraphs[end - 1])):
        end -= 1
    return {
        **_fields(paragraphs[first_field:start]),
        "outlet": paragraphs[0] if paragraphs else None,
        "date": date and date.strip(),
        "title": " ".join(p for p in paragraphs[date_at + 1 : first_field] if not _COPYRIGHT.match(p)),
        "text": "\n\n".join(paragraphs[start:end]),
    }


def read_nexis_uni(file: File, request: Request) -> pl.DataFrame:
    lines = [" ".join(line.split()) for line in file.text().split("\n")]
    records: list[list[str]] = [[]]
    for line in filter(None, lines):
        if line == _UNI_END:
            records.append([])
        else:
            records[-1].append(line)
    if "Body" not in records[-1]:
        records.pop()
    if not any("Body" in record for record in records):
        if _UNI_LIST.match("\n".join(lines)):
            request.log.note(f"Skipped {file.name}, which only lists the articles of an export.")
            return pl.DataFrame()
        records = []
    return _table(map(_nexis_uni_article, records), file)


def _nexis_uni_article(lines: list[str]) -> Article:
    """Title, outlet, date and labelled fields, then "Body". A cover page may come before the first title."""
    start = lines.index("Body") if "Body" in lines else len(lines)
    head = lines[:start]
    before = next((i for i, line in enumerate(head) if _UNI_LABEL.match(line)), start)
    # An edition may stand between the date and the labels.
    date_at = next((i for i in range(before - 1, max(before - 5, 1), -1) if _is_date_line(head[i])), None)
    outlet_at = before - 1 if date_at is None else date_at - 1
    end = next((i for i in range(start, len(lines)) if _UNI_FOOT.match(lines[i])), len(lines))
    return {
        **_fields(head[before:]),
        "title": head[outlet_at - 1] if outlet_at > 0 else None,
        "outlet": head[outlet_at] if outlet_at >= 0 else None,
        "date": None if date_at is None else head[date_at],
        "text": "\n\n".join(lines[start + 1 : end]),
    }


class _FactivaParser(HTMLParser):
    """An article is a table whose rows each hold a field's code and its value."""

    def __init__(self) -> None:
        super().__init__()
        self.articles: list[dict[str, list[str]]] = []
        self._code: list[str] = []
        self._into: list[str] | None = None
        self._cell_depth = 0
        self._is_new_table = True

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if self._into is not None:
            self._cell_depth += tag == "td"
            self._into.append("\n" if tag in ("p", "br", "div", "td", "li", "pre") else "")
        elif tag == "table":
            self._is_new_table = True
        elif tag == "td" and ("class", "index") in attrs:
            self._into = self._code = []
        elif tag == "td" and self._code:
            if self._is_new_table:
                self.articles.append({})
            self._into = self.articles[-1].setdefault("".join(self._code).strip(), [])
            self._code, self._is_new_table = [], False

    def handle_endtag(self, tag: str) -> None:
        if tag == "td" and self._cell_depth:
            self._cell_depth -= 1
        elif tag == "td":
            self._into = None

    def handle_data(self, data: str) -> None:
        if self._into is not None:
            self._into.append(re.sub(r"\s+", " ", data))


def read_factiva(file: File, request: Request) -> pl.DataFrame:
    parser = _FactivaParser()
    parser.feed(_plain(file.text()))
    return _table(map(_factiva_article, parser.articles), file)


def _factiva_article(fields: dict[str, list[str]]) -> Article:
    def value(code: str) -> str:
        return re.sub(r"\s*\n\s*", "\n\n", "".join(fields.get(code, [])).strip())

    text = "\n\n".join(filter(None, [value("LP"), value("TD")]))
    article = {name: value(code) for name, code in _FACTIVA_CODES.items()}
    return {**article, "id": value("AN").rpartition(" ")[2], "text": text}


def read_proquest(file: File, request: Request) -> pl.DataFrame:
    articles = []
    for record in _PROQUEST_RULE.split(_plain(file.text()).replace("\nFull Text:", "\nFull text:")):
        parts = _PROQUEST_FIELD.split(record)
        # The labelled fields follow the full text, so where a label repeats, the last is the real one.
        fields = {label: value.strip() for label, value in zip(parts[1::2], parts[2::2], strict=True)}
        if not fields.keys() & {"Title", "Full text", "Publication title"}:
            continue  # the cover page, or the terms of use
        text = _proquest_text(parts)
        fields.setdefault("Publication date", fields.get("Publication year", ""))
        article = {name: fields.get(label, "").split("\n")[0] for name, label in _PROQUEST_NAMES.items()}
        articles.append({**article, "text": None if text.lower().rstrip(".") == "not available" else text})
    return _table(articles, file)


def _proquest_text(parts: list[str]) -> str:
    """The full text, with any lines in it that only look like fields because the real field comes later."""
    labels, values = parts[1::2], parts[2::2]
    if "Full text" not in labels:
        return ""
    start, last = labels.index("Full text"), {label: i for i, label in enumerate(labels)}
    text_parts = [values[start]]
    for i in range(start + 1, len(labels)):
        if last[labels[i]] == i:
            break
        text_parts.append(f"{labels[i]}: {values[i]}")
    return "".join(text_parts).strip()


READERS = {
    "nexis": read_nexis,
    "nexis_uni": read_nexis_uni,
    "factiva": read_factiva,
    "proquest": read_proquest,
}

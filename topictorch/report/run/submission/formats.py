"""The topic table in LaTeX and in Word: three rules, a header on every page, and a note below."""

from pathlib import Path
from typing import Any

from topictorch.report import latex
from topictorch.report.run.submission.table import TopicTable

# Within a document \@nodocument is \relax, which lets one file both stand alone and be a paper's \input.
_BEGIN = r"""% Compile this by itself, or \input it in a one-column paper that has \usepackage{longtable}.
\expandafter\ifx\csname @nodocument\endcsname\relax
  \def\endoftopics{}
\else
  \documentclass{article}
  \usepackage{longtable}
  \usepackage[margin=1in]{geometry}
  % For XeLaTeX or LuaLaTeX: \usepackage{fontspec}\setmainfont{DejaVu Serif}
  \def\endoftopics{\end{document}}
  \begin{document}
\fi
"""
_TEXT_WIDTH = 6.25  # inches, which fit both A4 and letter paper
_FONT, _POINTS = "Times New Roman", 9


def as_latex(table: TopicTable) -> str:
    def row(cells: Any, font: str = "") -> str:
        aligned = (r"\raggedleft" if column.is_number else r"\raggedright" for column in table.columns)
        # TeX hyphenates only a word that follows some space, however little.
        texts = (
            rf"{side}{font}\hspace{{0pt}}{latex.escaped(cell)}"
            for side, cell in zip(aligned, cells, strict=True)
        )
        return "\\noalign{\\smallskip}\n" + " &\n  ".join(texts) + r" \tabularnewline"

    n = len(table.columns)
    widths = "".join(rf"p{{\dimexpr {width - 5e-4:.3f}\linewidth-2\tabcolsep}}" for width in table.widths)
    rule = r"\noalign{\smallskip}\hline"
    header = [r"\hline", row((column.title for column in table.columns), r"\bfseries"), rule]
    note = rf"\textit{{Note.}} {latex.escaped(table.note)}"
    lines = [
        r"\begingroup\footnotesize\setlength{\tabcolsep}{3pt}",
        rf"\begin{{longtable}}{{{widths}}}",
        rf"\caption{{{latex.escaped(table.caption)}}}\label{{tab:topics}} \\",
        *header,
        r"\endfirsthead",
        r"\caption[]{(continued)} \\",
        *header,
        r"\endhead",
        rf"{rule}\endfoot",
        rf"{rule}\noalign{{\smallskip}}",
        rf"\multicolumn{{{n}}}{{p{{\dimexpr 0.99\linewidth-2\tabcolsep}}}}{{{note}}}",
        r"\endlastfoot",
        *map(row, table.rows),
        r"\end{longtable}",
        r"\endgroup",
        r"\endoftopics",
    ]
    body = "\n".join(lines) + "\n"
    return _BEGIN + latex.fallbacks(body) + body


def write_word(table: TopicTable, file: Path) -> None:
    import docx
    from docx.enum.text import WD_ALIGN_PARAGRAPH
    from docx.oxml import OxmlElement
    from docx.shared import Inches, Pt

    document = docx.Document()
    about, page, style = document.core_properties, document.sections[0], document.styles["Normal"]
    about.author, about.comments, about.title = "", "", table.caption  # reviewers may see these
    page.left_margin = page.right_margin = Inches((8.5 - _TEXT_WIDTH) / 2)
    style.font.name, style.font.size = _FONT, Pt(_POINTS)
    spacing = style.paragraph_format
    spacing.space_before, spacing.space_after, spacing.line_spacing = Pt(2), Pt(2), 1

    caption = document.add_paragraph()
    caption.paragraph_format.keep_with_next = True
    caption.add_run("Table 1. ").bold = True
    caption.add_run(table.caption)
    grid = document.add_table(0, len(table.columns))
    grid.autofit = False
    for each, width in zip(grid.columns, table.widths, strict=True):
        each.width = Inches(width * _TEXT_WIDTH)
    rows = [tuple(column.title for column in table.columns), *table.rows]
    for number, texts in enumerate(rows):
        row, is_header = grid.add_row(), number == 0
        row._tr.get_or_add_trPr().extend(map(OxmlElement, ["w:cantSplit", *["w:tblHeader"] * is_header]))
        for cell, column, text in zip(row.cells, table.columns, texts, strict=True):
            paragraph = cell.paragraphs[0]
            paragraph.add_run(latex.one_line(text)).bold = is_header or None
            paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT if column.is_number else None
            if is_header or number == len(rows) - 1:
                _add_rules(cell, ["top", "bottom"] if is_header else ["bottom"])
    note = document.add_paragraph()
    note.add_run("Note. ").italic = True
    note.add_run(table.note)
    document.save(str(file))


def _add_rules(cell: Any, sides: list[str]) -> None:
    from docx.oxml import parse_xml
    from docx.oxml.ns import nsdecls

    rules = "".join(f'<w:{side} w:val="single" w:sz="6"/>' for side in sides)
    cell._tc.get_or_add_tcPr().append(parse_xml(f"<w:tcBorders {nsdecls('w')}>{rules}</w:tcBorders>"))

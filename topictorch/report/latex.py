"""Users' text in LaTeX: it stays text, and no character stops the compiler."""

import re
import unicodedata

_SIGNS = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\texttt{\char18}",
    # After a line break these would be read as its options.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "…": r"\dots{}",
    "−": "$-$",
    "†": r"\dag{}",
}
# What pdflatex can set in its T1 encoding only, and what it can set in any.
_IN_T1 = "ÐÞðþĄąĐđĘęĮįŊŋŲų«»‚„‹›"
_IN_ANY = "¡£§©®°¿À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿ-ăĆ-ďĒ-ėĚ-ĥĨ-ĭİıĴ-ķĹ-ľŁ-ňŌ-ťŨ-űŴ-žȘ-ț–—‘’“”€"
_BEYOND = f"[^ -~…−†{_IN_ANY}{_IN_T1}]+"
_TOKEN = re.compile(f"(?P<t1>[{_IN_T1}]+)|(?P<beyond>{_BEYOND})|(?P<joins>[-',](?=[-',]))|.")
_LONG_WORD, _PIECE = re.compile(r"\S{24,}|[\u2e80-\ud7ff]{9,}"), re.compile(r".{1,8}")

_UNICODE_TEXT = (
    "% pdflatex prints [?] for what is not in the Latin alphabet. XeLaTeX and LuaLaTeX print it, given\n"
    "% a font that has it; so does pdflatex with your language's package, if you first write\n"
    "% \\newcommand{\\unicodetext}[2]{#1}.\n"
    "\\providecommand{\\unicodetext}[2]{\\ifdefined\\Umathchar#1\\else#2\\fi}\n"
)


def one_line(text: str) -> str:
    """Without control characters, or the marks that reverse the direction of text. Joiners stay."""
    kept = (c if c.isprintable() or c in "\u200c\u200d" else " " * (c != "\xad") for c in text)
    return " ".join(unicodedata.normalize("NFC", "".join(kept)).split())


def escaped(text: str) -> str:
    """On one line. It may need `fallbacks`."""

    def written(token: re.Match[str]) -> str:
        match token.lastgroup:
            case "t1":
                return rf"\unicodetext{{{token[0]}}}{{{{\fontencoding{{T1}}\selectfont {token[0]}}}}}"
            case "beyond":
                return rf"\unicodetext{{{token[0]}}}{{[?]}}"
            case "joins":  # two would make a dash or a quotation mark
                return f"{token[0]}{{}}"
        return _SIGNS.get(token[0], token[0])

    # A link, or a sentence in Chinese, may be broken anywhere if it must be.
    breakable = _LONG_WORD.sub(lambda word: "\n".join(_PIECE.findall(word[0])), one_line(text))
    return r"\penalty500{}".join(_TOKEN.sub(written, piece) for piece in breakable.split("\n"))


def fallbacks(body: str) -> str:
    """The lines that must come before `body`, which is made of `escaped` text."""
    return _UNICODE_TEXT * (r"\unicodetext" in body)


def beyond_pdflatex(body: str) -> list[str]:
    """The parts of `body` that pdflatex would print as [?]."""
    return re.findall(r"\\unicodetext\{([^{}]*)\}\{\[\?\]\}", body)

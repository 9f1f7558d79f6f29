"""Which languages a corpus is in, and their stop words and stemmers.

The lists in stop_words/ hold function words only. Other languages take stopwordsiso's, which are longer.
The lists also detect the language: pycld2 is about as accurate, but falsely found a second in 13 of 135 sets.
"""

import re
import unicodedata
from collections import Counter
from difflib import get_close_matches
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl
import Stemmer

from topictorch.corpus.notes import Log
from topictorch.corpus.text import segmenting
from topictorch.corpus.text.cleaning import without_mojibake
from topictorch.corpus.text.lexicon import Lexicon
from topictorch.corpus.text.segmenting import HAN, KANA
from topictorch.corpus.text.spellings import plain
from topictorch.corpus.text.storage import Texts, sample_of, sizes_of
from topictorch.corpus.text.tokenizer import TokenizerOptions
from topictorch.corpus.tokens import Tokens, offsets_of
from topictorch.errors import InputError

_OWN = Path(__file__).parent / "stop_words"
NAMES = dict(
    pair.split(":")
    for pair in """en:English de:German fr:French es:Spanish it:Italian pt:Portuguese nl:Dutch ru:Russian
    zh:Chinese ja:Japanese sv:Swedish da:Danish no:Norwegian fi:Finnish pl:Polish cs:Czech sk:Slovak
    hu:Hungarian ro:Romanian tr:Turkish el:Greek uk:Ukrainian bg:Bulgarian hr:Croatian sl:Slovenian
    et:Estonian lv:Latvian lt:Lithuanian ca:Catalan gl:Galician eu:Basque ga:Irish br:Breton ar:Arabic
    fa:Persian he:Hebrew ur:Urdu ku:Kurdish hy:Armenian hi:Hindi bn:Bengali mr:Marathi gu:Gujarati ko:Korean
    id:Indonesian ms:Malay tl:Tagalog vi:Vietnamese th:Thai sw:Swahili af:Afrikaans ha:Hausa so:Somali
    st:Sotho yo:Yoruba zu:Zulu la:Latin eo:Esperanto""".split()  # noqa: SIM905
)
_SAMPLE_ROWS, _SAMPLE_BYTES = 500, 200_000
_MIN_COVER = 0.1  # the share of a text's words that are stop words of its language, at the least
_APPLIED, _MENTIONED = 0.15, 0.03  # shares of the texts that are in a further language
_NATURAL_WORDS = 30
_TELLING_WORDS = 12  # distinct stop words that show a language: "war", "die" and "man" do not show German
_UNSEGMENTED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u0f00-\u0fff]")
_TURKISH = r"ı|\w\w['’](?:n[iuü]n|[dt][ae]n?)\b"
_SCRIPTS = {"ja": re.compile(f"[{KANA}]"), "zh": re.compile(f"[{HAN}]"), "ko": re.compile("[가-힣]")}


@cache
def stop_words(code: str) -> frozenset[str]:
    own = _OWN / f"{code}.txt"
    if own.exists():
        return frozenset(own.read_text(encoding="utf-8").split())
    import stopwordsiso

    return frozenset(unicodedata.normalize("NFKC", word).lower() for word in stopwordsiso.stopwords(code))


def named(names: list[str] | None) -> list[str] | None:
    """The codes of the languages that the user named; None if they are to be detected."""
    typed = [name.lower() for name in names or ["auto"]]
    if typed in (["auto"], ["none"]):
        return None if typed == ["auto"] else []
    codes = {code: code for code in NAMES} | {name.lower(): code for code, name in NAMES.items()}
    codes["false"] = "no"  # as YAML reads it
    for name in typed:
        if name not in codes:
            near = get_close_matches(name, codes, n=1, cutoff=0.75)
            hint = f"did you mean {near[0]}?" if near else f"use none or one of {', '.join(sorted(NAMES))}."
            raise InputError(f"There is no stop list for data.language={name}; {hint}")
    return list(dict.fromkeys(codes[name] for name in typed))


def has_stemmer(codes: list[str]) -> bool:
    """Whether one stemmer suits all the texts."""
    return len(codes) == 1 and NAMES[codes[0]].lower() in Stemmer.algorithms()


def stemmer_for(codes: list[str]) -> str:
    name = NAMES[codes[0]].lower() if codes else "english"
    if name not in Stemmer.algorithms():
        raise InputError(f"There is no stemmer for {name.title()}; set data.stem=false.")
    return name


def choose(
    texts: Texts, names: list[str] | None, segments: bool, log: Log
) -> tuple[list[str], TokenizerOptions]:
    """The languages whose stop words apply, and how the texts are to be cut into words."""
    chosen = named(names)
    raw = sample_of(texts, np.flatnonzero(sizes_of(texts)), _SAMPLE_ROWS, _SAMPLE_BYTES)
    mended = [text if text.isascii() else plain(without_mojibake(text)) for text in raw]
    sample = pl.Series(mended, dtype=pl.String).str.normalize("NFKC").str.to_lowercase()
    sample = sample.str.replace_all("i\u0307", "i", literal=True)
    lists = sample.str.replace_all(r"https?://\S+", "").str.extract_all(r"[\w]+").to_list()
    shares, is_recognised = _shares(lists)
    main = [code for code, share in shares.items() if share >= _APPLIED] or list(shares)[:1]
    if chosen is None:
        chosen = main if is_recognised else ["en"]
        if not is_recognised and any(code != "en" for code in shares or [""]) and _has_function_words(lists):
            log.warn(
                "The language of the texts was not recognised, so only English stop words were removed; "
                "set data.language to its code or to none, and list your own in data.stop_words."
            )
    missed = [code for code, share in shares.items() if share >= _MENTIONED and code not in chosen]
    if chosen and missed and is_recognised and _has_function_words(lists):
        log.warn(
            f"About {shares[missed[0]]:.0%} of the texts seem to be in {NAMES[missed[0]]}, whose stop words "
            f"were not removed; to remove them set data.language=[{','.join([*chosen, missed[0]])}]."
        )
    if sum(bool(_UNSEGMENTED.search(words[0])) for words in lists if words) > _MENTIONED * len(lists):
        log.warn("Thai, Lao, Burmese, Khmer and Tibetan are not split into words here; put spaces in first.")
    # Names and headlines have too few stop words to show their language, but Turkish letters tell.
    looks_turkish = not is_recognised and 2 * sample.str.contains(_TURKISH).sum() >= max(len(sample), 1)
    is_turkish = "tr" in chosen or ("tr" in main and is_recognised) or looks_turkish
    if not segments:
        return chosen, TokenizerOptions(None, True, None, is_turkish)
    segment = next((code for code in [*chosen, *shares] if code in ("zh", "ja")), "zh")
    is_korean = "ko" in chosen or shares.get("ko", 0) >= _MENTIONED
    korean = _korean_method(log) if is_korean else segmenting.PARTICLES
    return chosen, TokenizerOptions(segment, True, korean, is_turkish)


def _korean_method(log: Log) -> str:
    if segmenting.has_kiwi():
        return segmenting.KIWI
    log.warn(
        "Korean nouns lost their particles by a simple rule, but each form of a verb is a term of its own; "
        f"for a full analysis, {segmenting.INSTALL_KIWI}"
    )
    return segmenting.PARTICLES


def _has_function_words(lists: list[list[str]]) -> bool:
    """Running text has short commonest words. A toy corpus, or a cleaned one, needs no warning."""
    ranked = Counter(chain.from_iterable(lists)).most_common()
    words = [word for word, _ in ranked if word.isalpha() or not any(map(str.isdigit, word))]
    return len(words) >= _NATURAL_WORDS and sum(len(w) <= 3 or not w.isascii() for w in words[:10]) >= 4


def _shares(lists: list[list[str]]) -> tuple[dict[str, float], bool]:
    """The share of the texts in each language, largest first, and whether enough of them told."""
    lists = [words for words in lists if words]
    scripts = [_by_script(words) for words in lists]
    spaced = [words for words, script in zip(lists, scripts, strict=True) if script is None]
    votes = Counter(filter(None, scripts))
    if votes["ja"] > votes["zh"]:  # a Japanese headline may have no kana
        votes["ja"] += votes.pop("zh", 0)
    votes += _by_stop_words(spaced)
    total = votes.total()
    return {code: n / total for code, n in votes.most_common()}, total >= 0.25 * len(lists) > 0


def _by_script(words: list[str]) -> str | None:
    text = "".join(words)
    if text.isascii():
        return None
    found = {code: len(script.findall(text)) for code, script in _SCRIPTS.items()}
    if sum(found.values()) < 0.3 * len(text):
        return None
    return "ja" if found["ja"] > 0.1 * found["zh"] else max(found, key=found.__getitem__)


def _by_stop_words(lists: list[list[str]]) -> Counter[str]:
    """Take the language that explains most texts, then the next for those that it explains much worse."""
    votes: Counter[str] = Counter()
    lengths = np.array([len(words) for words in lists])
    lexicon = Lexicon()
    ids = lexicon.ids_of(chain.from_iterable(lists))
    counts = Tokens(ids, offsets_of(lengths)).count(len(lexicon))
    occurs = counts.sign()
    is_telling = np.array([len(word) > 1 or not word.isascii() for word in lexicon.words])

    def evidence(code: str) -> np.ndarray:
        """Distinct stop words per text, where they make up enough of it."""
        listed, shared = np.zeros(len(lexicon), bool), lexicon.keys() & stop_words(code)
        listed[[lexicon[word] for word in shared if word and not word.isdigit()]] = True
        needed = max(3, is_telling.sum() // 5) if (_OWN / f"{code}.txt").exists() else _TELLING_WORDS
        if code != "en" and (listed & is_telling).sum() < min(needed, _TELLING_WORDS):
            return np.zeros(len(lists), int)
        return (occurs @ (listed & is_telling)) * (counts @ listed >= _MIN_COVER * lengths)

    if not lists or np.mean(evidence("en") >= np.minimum(0.15 * lengths, 8)) >= 1 - _MENTIONED:
        return Counter(en=len(lists))  # the usual case, which needs no other list
    found = {code: evidence(code) for code in NAMES if code not in _SCRIPTS}
    best = np.max(list(found.values()), axis=0)
    left = best > 0
    while left.any():
        code = max(found, key=lambda code: found[code][left].sum())
        # Neighbouring languages share many stop words, so a further one needs a clear lead in a text.
        explained = left & ((best < 2 * found[code] + 4) if not votes else (found[code] >= 0.7 * best))
        if not explained.any():
            break
        votes[code] = int((explained & (found[code] > 0)).sum())
        left &= ~explained
        del found[code]
    return votes

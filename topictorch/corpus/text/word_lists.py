"""The text rules for a corpus, from its language and the user's lists of words and phrases."""

from dataclasses import asdict, replace
from unicodedata import normalize

from topictorch.corpus.notes import Remarks
from topictorch.corpus.options import DataOptions
from topictorch.corpus.readers.streams import word_list
from topictorch.corpus.source import Content
from topictorch.corpus.text import languages
from topictorch.corpus.text.korean import PARTICLES
from topictorch.corpus.text.lexicon import Lexicon
from topictorch.corpus.text.phrases import Phrase
from topictorch.corpus.text.rules import TextRules
from topictorch.corpus.text.segmenting import written
from topictorch.corpus.text.spellings import Spellings, plain
from topictorch.corpus.text.tokenizer import Scanner, Writing, is_number, lowered
from topictorch.corpus.texts import Texts

ALONE = "(alone)"  # after a stop word: the phrases that hold it stay


def rules_for(content: Content, options: DataOptions, remarks: Remarks) -> TextRules:
    entries, kept, own = (
        word_list(getattr(options, name), name) for name in ("stop_words", "keep_words", "phrase_list")
    )
    unwanted = [entry for entry in entries if not entry.endswith(ALONE)]
    alone = [entry.removesuffix(ALONE).strip() for entry in entries if entry.endswith(ALONE)]
    if is_text := isinstance(content, Texts):
        codes, writing = languages.choose(content, options.language, options.segment, remarks)
        common = {plain(word) for code in codes for word in languages.stop_words(code)} - {""}
        words_of = _reader([*unwanted, *kept, *own], writing, codes).words_of
        removed, numbered = _to_remove(words_of(unwanted))
        wanted = [form for spelled in words_of(kept + own) for form in _forms(spelled)] + numbered
        alone = [lowered(plain(normalize("NFKC", entry))) for entry in alone]
    else:
        codes = languages.named(options.language) or []
        common = {word for code in codes for word in languages.stop_words(code)}
        writing = Writing("zh" if options.segment else None, True, PARTICLES, "tr" in codes)
        removed = [form for line in unwanted for form in (tuple(line.split()), (line,))]
        wanted = [tuple(line.split()) for line in kept + own] + [(line,) for line in kept]
    own_stop_words = {words[0] for words in removed if len(words) == 1}
    rules = TextRules(
        as_given=not is_text,
        languages=tuple(codes),
        stemmer=languages.stemmer_for(codes) if options.stem else None,
        min_length=options.min_length if is_text else 1,
        stop_words=tuple(sorted(own_stop_words | common)),
        keep_words=tuple(sorted({words[0] for words in wanted if len(words) == 1})),
        stop_phrases=tuple(sorted({words for words in removed if len(words) > 1})),
        own_phrases=tuple(sorted({words for words in wanted if len(words) > 1})),
        mentions=options.mentions,
        **asdict(writing),
    )
    return replace(
        rules,
        stop_stems=tuple(rules.stems(sorted(own_stop_words))) if options.stem else (),
        stop_terms=tuple(sorted(set(rules.stems(alone)))),
    )


def _reader(entries: list[str], writing: Writing, codes: list[str]) -> Scanner:
    """Reads the user's lists, and gives a word one spelling in all of them."""
    as_written = Lexicon()
    Scanner(as_written, writing).words_of(entries)
    spellings = Spellings(as_written, as_written.__contains__, tuple(codes), writing.korean == PARTICLES)
    return Scanner(Lexicon(), writing, keeps_number=is_number, spellings=spellings)


def _forms(spelled: Phrase) -> list[Phrase]:
    """An entry's words, and the same with the breaks between them, for "St. Louis" to match."""
    at = [i for i, word in enumerate(spelled) if word]
    return [tuple(spelled[i] for i in at), spelled[at[0] : at[-1] + 1]] if at else []


def _to_remove(entries: list[Phrase]) -> tuple[list[Phrase], list[Phrase]]:
    """The words and phrases to remove, and the phrases that must be merged into one word first.

    Among several words any number matches, as a byline's date should. Beside one it must be the same, or
    "Article 50" would remove every "article".
    """
    removed: list[Phrase] = []
    merged: list[Phrase] = []
    for spelled in entries:
        words = tuple(word for word in spelled if word and not is_number(word))
        if len(words) == 1 and any(map(is_number, spelled)):
            removed.append((written(spelled),))
            merged += _forms(spelled)
        else:
            removed.append(words)
    return removed, merged

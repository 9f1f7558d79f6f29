"""The text rules for a corpus, from its language and the user's lists of words and phrases."""

from dataclasses import replace

from topictorch.corpus import languages
from topictorch.corpus.lexicon import Lexicon
from topictorch.corpus.options import DataOptions
from topictorch.corpus.phrases import Phrase
from topictorch.corpus.readers.streams import word_list
from topictorch.corpus.remarks import Remarks
from topictorch.corpus.rules import TextRules
from topictorch.corpus.segmenting import written
from topictorch.corpus.source import Content
from topictorch.corpus.texts import Texts
from topictorch.corpus.words import Scanner, is_number


def rules_for(content: Content, options: DataOptions, remarks: Remarks) -> TextRules:
    unwanted, kept, own = (
        word_list(getattr(options, name), name) for name in ("stop_words", "keep_words", "phrase_list")
    )
    if is_text := isinstance(content, Texts):
        codes, segment = languages.choose(content, options.language, remarks)
        scanner = Scanner(Lexicon(), segment if options.segment else None, keeps_number=is_number)
        removed, numbered = _to_remove(scanner.words_of(unwanted))
        wanted = [form for spelled in scanner.words_of(kept + own) for form in _forms(spelled)] + numbered
    else:
        codes, segment = languages.named(options.language) or [], "zh"
        removed = [form for line in unwanted for form in (tuple(line.split()), (line,))]
        wanted = [tuple(line.split()) for line in kept + own] + [(line,) for line in kept]
    own_stop_words = {words[0] for words in removed if len(words) == 1}
    rules = TextRules(
        as_given=not is_text,
        languages=tuple(codes),
        segment=segment if options.segment else None,
        stemmer=languages.stemmer_for(codes) if options.stem else None,
        min_length=options.min_length if is_text else 1,
        stop_words=tuple(sorted(own_stop_words.union(*map(languages.stop_words, codes)))),
        keep_words=tuple(sorted({words[0] for words in wanted if len(words) == 1})),
        stop_phrases=tuple(sorted({words for words in removed if len(words) > 1})),
        own_phrases=tuple(sorted({words for words in wanted if len(words) > 1})),
    )
    return replace(rules, stop_stems=tuple(rules.stems(sorted(own_stop_words)))) if options.stem else rules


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

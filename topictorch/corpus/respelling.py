"""Settling the spellings of a whole corpus, and what a model must keep to read texts the same way."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from topictorch.corpus.encoder import Encoder
from topictorch.corpus.lexicon import Lexicon
from topictorch.corpus.rules import TextRules
from topictorch.corpus.spellings import digest, splits_of
from topictorch.corpus.tokens import Tokens, offsets_of


class Respelling:
    """Holds the scanned corpus, since its last text may tell how to read the first."""

    def __init__(self, batches: Iterable[Tokens], lexicon: Lexicon, rules: TextRules) -> None:
        self._batches, self._lexicon = deque(batches), lexicon
        self._counts = np.zeros(len(lexicon), np.int64)
        for batch in () if rules.as_given else self._batches:
            np.add.at(self._counts, batch.ids, 1)
        self._spellings = rules.spellings(() if rules.as_given else lexicon.words.copy(), self._count)
        doubtful = [] if rules.as_given else self._spellings.doubtful(lexicon.words)
        self._readings = {word: self._spellings.read(word) for word in doubtful}

    def batches(self) -> Iterator[Tokens]:
        """The corpus as it is counted. Each batch is let go in its turn."""
        lexicon = self._lexicon
        changed = {
            lexicon[word]: lexicon.ids_of(words) for word, words in self._readings.items() if words != [word]
        }
        readings, places = Tokens.of([ids.tolist() for ids in changed.values()]), np.full(len(lexicon), -1)
        places[list(changed)] = np.arange(len(changed))
        is_changed = places >= 0
        while self._batches:
            batch = self._batches.popleft()
            at = np.flatnonzero(is_changed.take(batch.ids) if changed else ())
            yield _replaced(batch, at, readings.take(places[batch.ids[at]])) if len(at) else batch

    def exceptions(self, encoder: Encoder) -> dict[str, list[str]]:
        """The readings that the model's words alone would not give. A word that it lacks is left blank."""
        if encoder.rules.as_given:
            return {}
        known = encoder.known_words
        with_twin = (word for word in known if "-" in word and word.replace("-", "") in known)
        readings = {word: self._spellings.read(word) for word in splits_of(with_twin)} | self._readings

        def counted(words: list[str]) -> list[str]:
            return [word if encoder.knows(word) else "" for word in words]

        return {
            digest(word): counted(words)
            for word, words in sorted(readings.items())
            if words != (guess := encoder.spellings.read(word)) and counted(words) != counted(guess)
        }

    def _count(self, word: str) -> int:
        number = self._lexicon.get(word, 0)
        return int(self._counts[number]) if 0 < number < len(self._counts) else 0


def _replaced(batch: Tokens, at: np.ndarray, readings: Tokens) -> Tokens:
    """The id at each of these places gives way to a sequence."""
    further = readings.lengths - 1
    batch.ids[at] = readings.ids[readings.offsets[:-1]]
    if not further.any():
        return batch
    ids = np.insert(batch.ids, np.repeat(at + 1, further), np.delete(readings.ids, readings.offsets[:-1]))
    return Tokens(ids, batch.offsets + offsets_of(further)[at.searchsorted(batch.offsets)])

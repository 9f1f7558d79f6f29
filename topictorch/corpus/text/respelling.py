"""Settling the spellings of a whole corpus, and what a model must keep to read texts the same way."""

import mmap
from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from topictorch.corpus import loops
from topictorch.corpus.text.encoder import Encoder
from topictorch.corpus.text.lexicon import Lexicon, Replacements
from topictorch.corpus.text.rules import TextRules
from topictorch.corpus.text.spellings import digest, splits_of
from topictorch.corpus.tokens import Tokens


class Respelling:
    """Holds the scanned corpus, since its last text may tell how to read the first."""

    def __init__(self, batches: Iterable[Tokens], lexicon: Lexicon, rules: TextRules) -> None:
        self._batches, self._lexicon = deque(batches if rules.as_given else map(_set_aside, batches)), lexicon
        self._counts = np.zeros(len(lexicon), np.int64)
        for batch in () if rules.as_given else self._batches:
            loops.tally(batch.ids, self._counts)
        self._spellings = rules.spellings(() if rules.as_given else lexicon.words.copy(), self._count)
        doubtful = [] if rules.as_given else self._spellings.doubtful(lexicon.words)
        self._readings = {word: self._spellings.read(word) for word in doubtful}

    def batches(self) -> Iterator[Tokens]:
        """The corpus as it is counted. Each batch is let go in its turn."""
        replacements = Replacements(self._readings, self._lexicon)
        while self._batches:
            yield replacements.made_in(self._batches.popleft())

    def as_spelled(self, terms: Iterable[str]) -> tuple[str, ...]:
        """The user's terms, as this corpus spells them."""
        read = self._spellings.read
        return tuple(
            sorted({" ".join(word for each in term.split(" ") for word in read(each)) for term in terms})
        )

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


def _set_aside(batch: Tokens) -> Tokens:
    """A copy in memory of its own, which unlike the heap's goes back to the system once it is let go."""
    ids = np.frombuffer(
        mmap.mmap(-1, batch.ids.nbytes + 1, access=mmap.ACCESS_COPY), np.int32, len(batch.ids)
    )
    ids[:] = batch.ids
    return Tokens(ids, batch.offsets)

"""What the user should hear about their data, collected while it is read."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Log:
    notes: list[str] = field(default_factory=list)  # what was done
    warnings: list[str] = field(default_factory=list)  # what may spoil the result

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)

    def warn(self, sentence: str) -> None:
        if sentence not in self.warnings:
            self.warnings.append(sentence)


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}" if n == 1 else f"{n:,} {noun}s"


def excerpt(text: str, length: int = 60) -> str:
    """The start of a user's text, quoted, on one line and without control characters."""
    line = " ".join(text[: 4 * length].split())
    return repr(line if len(line) <= length else line[: length - 1] + "…")

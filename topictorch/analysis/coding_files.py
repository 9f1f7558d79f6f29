"""The two files of a coding page: the key that the researcher keeps, and the answers that a coder saves."""

import json
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from topictorch.analysis.intrusion import CodingTasks, Task
from topictorch.corpus.notes import counted, excerpt
from topictorch.corpus.readers.files import File
from topictorch.errors import InputError
from topictorch.storage.checksums import digest
from topictorch.storage.files import read_versioned, write_json

FORMAT = 1  # of both
KEY = "coding-key.json"
ANSWERS = "topictorch answers"  # how such a file says what it is
_MOST_BYTES = 2**20  # a thousand answers take 10 kB


@dataclass(frozen=True)
class Answers:
    """One coder's."""

    coder: str
    file: str
    chosen: dict[int, int]  # the place of an option, by the number of a task
    simulated: bool


def write_key(tasks: CodingTasks, file: Path) -> None:
    stored = asdict(tasks)
    write_json(file, {"format": FORMAT, "checksum": digest(stored), **stored})


def read_key(file: Path) -> CodingTasks:
    try:
        stored = read_versioned(file, FORMAT)
        tasks = tuple(
            Task(**task | {"options": tuple(map(tuple, task["options"])), "shares": tuple(task["shares"])})
            for task in stored["tasks"]
        )
        runs, numbers, notes = (tuple(stored[name]) for name in ("runs", "numbers", "notes"))
        key = CodingTasks(stored["page"], runs, tasks, numbers, notes, stored["language"])
        if digest(asdict(key)) == stored["checksum"]:
            return key
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError):
        pass
    raise InputError(
        f"{file} is damaged; copy it again, or delete it and give the settings that made the coding page."
    )


def read_answers(files: Sequence[str | PathLike[str]], tasks: CodingTasks) -> list[Answers]:
    """A folder stands for its .json files."""
    read: dict[str, Answers] = {}
    for path in _paths(files):
        answers = _answers_in(path, tasks)
        earlier = read.setdefault(unicodedata.normalize("NFKC", answers.coder).casefold(), answers)
        if earlier is answers:
            continue
        if path.samefile(earlier.file):
            raise InputError(f"validate.answers has {path} twice; name each file once.")
        first, second = (
            f"{each.file} ({counted(len(each.chosen), 'answer')})" for each in (earlier, answers)
        )
        raise InputError(
            f"{first} and {second} are both by {excerpt(answers.coder)}; keep only the later one, "
            'or if they are two people, change "coder" in one of the files.'
        )
    if not any(answers.chosen for answers in read.values()):
        raise InputError("No task is answered in validate.answers; ask the coders to save their files again.")
    return list(read.values())


def write_simulated_answers(
    tasks: CodingTasks, file: str | PathLike[str], accuracy: float = 0.8, seed: int = 0
) -> Path:
    """For trying out the scoring. Each answer is the intruder with a chance of `accuracy`, or else wrong."""
    random = np.random.default_rng(seed)
    chosen = {}
    for number, task in tasks.asked.items():
        miss = 0 if random.random() < accuracy else int(random.integers(1, len(task.options)))
        chosen[number] = (task.intruder + miss) % len(task.options)
    who = {"coder": f"simulated {Path(file).stem}", "simulated": True}
    write_json(Path(file), {"kind": ANSWERS, "format": FORMAT, "page": tasks.page, **who, "answers": chosen})
    return Path(file)


def _paths(files: Sequence[str | PathLike[str]]) -> Iterator[Path]:
    for given in files:
        path = Path(given).expanduser()
        if path.is_file():
            yield path
        elif not path.is_dir():
            raise InputError(f"There is no file {given}; check validate.answers.")
        elif inside := sorted(path.glob("[!.]*.json")):
            yield from inside
        else:
            raise InputError(f"The folder {given} has no .json file; put the coders' files in it.")


def _answers_in(path: Path, tasks: CodingTasks) -> Answers:
    foreign = InputError(
        f"{path} is not a coder's answers; name the .json files that coders saved from the page."
    )
    damaged = InputError(f"{path} is damaged or cut short; ask the coder to save and send it again.")
    if path.stat().st_size > _MOST_BYTES:
        raise foreign
    try:
        text = File(path, str(path)).text().strip()
    except InputError:
        raise foreign from None
    try:
        stored = json.loads(text)
    except (ValueError, RecursionError):
        raise (damaged if text[:1] in "{" else foreign) from None
    if not isinstance(stored, dict) or stored.get("kind") != ANSWERS:
        raise foreign
    try:
        is_newer, page = stored["format"] > FORMAT, stored["page"]
        coder = " ".join(stored["coder"].split())
        chosen = {int(number): option for number, option in stored["answers"].items() if option is not None}
    except (ValueError, KeyError, TypeError, AttributeError):
        raise damaged from None
    if is_newer:
        raise InputError(f"{path} comes from a newer coding page; upgrade topictorch to read it.")
    if page != tasks.page:
        raise InputError(
            f"{path} answers another coding page ({excerpt(str(page))}, not '{tasks.page}'); "
            f"set out= to the folder that has that page and its {KEY}."
        )
    fits = (
        number in tasks.asked and type(option) is int and 0 <= option < len(tasks.asked[number].options)
        for number, option in chosen.items()
    )
    if not coder or not all(fits):
        raise damaged
    return Answers(coder, str(path), chosen, bool(stored.get("simulated")))

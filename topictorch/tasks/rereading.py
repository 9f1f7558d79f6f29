"""What the tasks that refit a finished run share: its documents, read again, and a record of the refits."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from topictorch.corpus import Corpus, read
from topictorch.corpus.variants import encoded_by
from topictorch.errors import InputError
from topictorch.results import saved_config, sources, stored_corpus
from topictorch.results.run import RunData
from topictorch.results.run_folder import read_encoder
from topictorch.settings import require
from topictorch.storage import drafts
from topictorch.storage.checksums import digest
from topictorch.storage.finished import FinishedWork
from topictorch.tasks.job import Job

if TYPE_CHECKING:
    from topictorch.methods.core.model import TopicModel

_KEEP_THE_DOCUMENTS = {"cluster", "group", "metadata", "cache"}  # data options


def corpus_of(job: Job, source: Path, is_private: bool) -> Corpus:
    """The run's documents, read again, so that a column that was added to the file since can be used."""
    stored, chosen = saved_config.read(source / saved_config.NAME), job.chosen("data")
    options = stored["data"] | sources.stored_word_lists(source, stored, ()) | chosen
    options |= {"cache": False} if is_private else job.privacy
    if options["path"] == saved_config.MISSING:
        # An archive, or a run that was made in Python.
        counted = stored_corpus.read(source) if chosen.keys() <= _KEEP_THE_DOCUMENTS - {"metadata"} else None
        if counted is None:
            raise InputError(f"{source} does not name its documents' file; add data.path=FILE.")
        return counted
    encoder = read_encoder(source)
    # Only a reading from scratch cuts passages.
    corpus = encoded_by(read(**options), encoder) if options["passage"] else read(encoder=encoder, **options)
    if chosen.keys() <= _KEEP_THE_DOCUMENTS:
        sources.refuse_other_documents(source, corpus)
    return corpus


def check_labels(model: "TopicModel[Any]", labels: Mapping[int, str] | RunData) -> None:
    """Python's `labels=`: names by topic, or the model's run."""
    if not isinstance(labels, RunData):
        require(isinstance(labels, Mapping), "labels", labels, "a run, or a dict such as {0: 'Budget'}")
    elif labels.top_words() != model.top_words():
        raise InputError("labels= is the run of another model; give this model's run, or a dict.")


@contextmanager
def recording(job: Job, *identity: object) -> Iterator[FinishedWork]:
    """Where the refits are recorded as they end. The record goes once the block has ended well."""
    config, parent = job.config, job.checkpoint_folder
    name = f"{config['task']}-{digest(str(config['run']), *identity, config['seed'])[:16]}"
    folder = parent and parent / name
    try:
        yield FinishedWork(folder)
    except KeyboardInterrupt as stop:
        if folder and folder.exists():
            stop.add_note(f"The finished refits are in {folder}; the same command goes on with the rest.")
        raise
    if folder:
        shutil.rmtree(folder, ignore_errors=True)
        drafts.remove_if_empty([folder.parent])

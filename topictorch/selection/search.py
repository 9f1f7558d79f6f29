"""Running a plan: what is recorded is read, and the rest is fitted and recorded as it ends."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from topictorch.engines.local import Engine
from topictorch.errors import FitError, InputError, warn
from topictorch.methods.core.model import COMPLETION_PERPLEXITY
from topictorch.selection.advice import in_study_terms
from topictorch.selection.findings import Findings
from topictorch.selection.folds import divided_clusters
from topictorch.selection.options import finds_own_k
from topictorch.selection.plan import Plan
from topictorch.selection.records import Record, Records
from topictorch.selection.scores import score_table, spectrum_table
from topictorch.selection.trials import Trial, check_memory, measure


class Search:
    def __init__(self, plan: Plan, records: Records, engine: Engine) -> None:
        self.plan, self.records, self.engine = plan, records, engine
        self.keys = {trial: plan.material.key(trial, engine.device_type) for trial in plan.trials}
        recorded = {trial: records.get(key) for trial, key in self.keys.items()}
        self.fits: dict[Trial, Record] = {trial: record for trial, record in recorded.items() if record}
        self.failures: dict[Trial, str] = {}  # never recorded, so the next run tries them again
        self.pending = [trial for trial in plan.trials if trial not in self.fits]

    def check_memory(self) -> None:
        """Refuse a search whose largest fits cannot fit, and warn if the recommended models may not."""
        smallest_fold = int(np.bincount(self.plan.material.folds + 1)[1:].argmin())
        largest = {trial.method: trial for trial in sorted(self.pending, key=lambda trial: trial.k or 0)}
        searching = [replace(trial, fold=smallest_fold) for trial in largest.values()]
        whole = [replace(trial, fold=None, k=max(trial.cuts, default=trial.k)) for trial in largest.values()]
        faults = dict(self.engine.map(check_memory, self.plan.material, [*searching, *whole]))
        for trial in (trial for trial in searching if faults[trial]):
            advice = in_study_terms(str(faults[trial]), trial.method)
            if trial.cuts and trial.k != trial.cuts[-1]:
                advice = advice.replace("study.k", "study.spectrum")
            fewer = f"leave {trial.method} out of study.methods, or search on fewer documents (study.sample)"
            raise InputError(f"No fit was started. {advice.replace('fit fewer documents', fewer)}")
        if tight := [trial.method for trial in whole if faults[trial]]:
            warn(
                f"The search has room, but {', '.join(tight)} at the largest K would not have it on all the "
                "documents. If so large a K is recommended, the study will end without that model."
            )

    def run(self) -> Iterator[Trial]:
        """Yield each pending fit as it ends, well or badly."""
        for trial, outcome in self.engine.map(measure, self.plan.material, self.pending):
            if isinstance(outcome, Exception):
                self.failures[trial] = in_study_terms(str(outcome), trial.method)
            else:
                self.records.put(self.keys[trial], outcome)
                self.fits[trial] = outcome
            yield trial

    def findings(self, further: dict[str, Any]) -> Findings:
        """`further` are the caller's own facts about the study."""
        plan, options = self.plan, self.plan.options
        if not self.fits:
            trial, reason = next(iter(self.failures.items()))
            raise FitError(f"Every fit of the study failed. For {trial}: {reason}")
        methods = {method: self._about(method) for method in options.methods}
        facts = further | {
            "methods": methods,
            "grid": plan.grid,
            "folds": options.folds,
            "seeds": options.seed_list(plan.material.seed),
            "documents": plan.documents,
            "clustered": plan.material.corpus.clusters is not None,
            "divided_clusters": divided_clusters(plan.material.corpus, plan.material.folds),
            "searched": plan.searched,
            "words": len(plan.material.corpus.vocabulary),
            "tokens": plan.material.corpus.n_tokens,
            "windows": plan.material.reference.tokens is not None,
            "as_published": options.as_published,
            "device": self.engine.device_type,
            "fits": len(self.fits),
            "failures": [[str(t), self.failures[t]] for t in plan.trials if t in self.failures],
        }
        signed = {method: about["signed"] for method, about in methods.items()}
        return Findings(score_table(plan, self.fits, signed), spectrum_table(plan, self.fits), facts)

    def _about(self, method: str) -> dict[str, Any]:
        model = Trial(method, None, None, 0, self.plan.options.for_method(method, 1)).model()
        records = [self.fits[t] for t in self.plan.trials if t.method == method and t in self.fits]
        warnings = [in_study_terms(said, method) for record in records for said in record.warnings]
        title = type(model).__name__
        return {
            "title": title if len(title) <= 8 else method.upper(),
            "heldout": model.heldout_measure.name,
            "higher_is_better": model.heldout_measure.higher_is_better,
            "has_perplexity": model.heldout_measure == COMPLETION_PERPLEXITY,
            "signed": model.scores == "signed",
            "finds_own_k": finds_own_k(method),
            "options": self.plan.options.for_method(method, None),
            "skipped": self.plan.skipped.get(method, []),
            "seconds": sum(record.seconds for record in records),
            "warnings": Counter(warnings).most_common(3),
        }

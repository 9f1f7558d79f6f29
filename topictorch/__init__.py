"""Topic models on PyTorch Lightning.

Names resolve on first use, because importing torch and Lightning takes seconds and
`--help` should not wait for them.
"""

from importlib import import_module
from typing import Any

__version__ = "0.4.0"

_HOMES = {
    "InputError": "errors",
    "FitError": "errors",
    "TopictorchWarning": "errors",
    "Corpus": "corpus",
    "read": "corpus",
    "CorpusDataModule": "methods.core.data",
    "TopicModel": "methods.core.model",
    "MethodOptions": "methods.core.options",
    "Pass": "methods.core.model",
    "TopicTransformer": "transformer",
    "effects": "tasks.effects",
    "validate": "tasks.validate",
    "load": "methods.registry",
    "LDA": "methods.lda",
    "LSA": "methods.lsa",
    "PCA": "methods.pca",
    "FactorAnalysis": "methods.fa",
    "NMF": "methods.nmf",
    "PLSA": "methods.plsa",
    "HDP": "methods.hdp",
    "DocNADE": "methods.docnade",
    "NVDM": "methods.nvdm",
    "Run": "report.run.run",
    "open_run": "report.run.run",
    "save_run": "report.run.run",
    "coherence": "metrics",
    "elbow": "selection.elbow",
    "study": "tasks.study",
    "Study": "report.study.study",
    "open_study": "report.study.study",
    "Effects": "report.effects.effects",
    "open_effects": "report.effects.effects",
    "Validation": "report.validation.validation",
    "open_validation": "report.validation.validation",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'topictorch' has no attribute {name!r}")
    return getattr(import_module(f"topictorch.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*globals(), *_HOMES])

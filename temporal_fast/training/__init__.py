"""The training loop, model store, metrics and job runner. None knows a particular model."""

from .._io.processes import is_main_process
from .._jobs.documents import write_documents
from .._jobs.results import write_results
from .._jobs.run import JobSummary, run_job
from .._models.model_format import ModelFormat, SavedModel
from . import _metrics as metrics
from ._devices import choose_device, to_device
from ._experiments import load_experiment, save_experiment
from ._loop.fit import fit
from ._loop.hooks import DoubleBatch, History, Hook, TrainingState
from ._loop.options import TrainingOptions

__all__ = [
    "DoubleBatch",
    "History",
    "Hook",
    "JobSummary",
    "ModelFormat",
    "SavedModel",
    "TrainingOptions",
    "TrainingState",
    "choose_device",
    "fit",
    "is_main_process",
    "load_experiment",
    "metrics",
    "run_job",
    "save_experiment",
    "to_device",
    "write_documents",
    "write_results",
]

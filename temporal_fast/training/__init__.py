"""The training loop, model store, metrics and job runner. None knows a particular model."""

from . import _metrics as metrics
from ._checkpoint import checkpoint_folder as checkpoint_folder
from ._devices import choose_device, is_main_process, to_device
from ._document_jobs import write_documents
from ._experiments import load_experiment, save_experiment
from ._hooks import DoubleBatch, History, Hook, TrainingState
from ._jobs import run_job
from ._loop import fit
from ._options import TrainingOptions
from ._progress import progress_bar as progress_bar
from ._store import ModelFormat, SavedModel

# Names imported above but not listed here are for the other subpackages only.
__all__ = [
    "DoubleBatch",
    "History",
    "Hook",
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
]

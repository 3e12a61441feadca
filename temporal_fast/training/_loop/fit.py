"""The training loop that every model uses."""

import dataclasses
import hashlib
import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..._errors import InputError
from ..._io.processes import from_main_process, join_processes, world
from ..._io.progress import progress_bar, report
from ..._kernel_support.torch_compat import foreach_lerp_
from ..._models.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from ...ops._backends.choice import choose
from .._devices import choose_device, to_device
from .batches import Collate, Order, built_ahead, take
from .gradients import CapturedGradients, DistributedGradients, Gradients, Loss
from .hooks import History, Hook, TrainingState
from .options import TrainingOptions

Batches = Callable[[int, int], Iterable[Sequence[int] | np.ndarray]]
Validate = Callable[[Any], float | Mapping[str, float]]

# Reading the loss makes the host wait for a GPU, so there it is read only this often.
_GPU_STEPS_PER_CHECK = 50
# With CUDA graphs, `collate` may be settling on its shapes, which all workers should share.
_STEPS_BEFORE_WORKERS = 64
_COUNTERS = ("epoch", "batch", "step", "batch_scale", "stop", "notes")
# A run may resume with other values of these options.
_FREE_OPTIONS = (
    "device",
    "cuda_graphs",
    "workers",
    "progress",
    "checkpoints",
    "checkpoint_seconds",
    "resume",
)


def fit(
    model: torch.nn.Module,
    *,
    batches: Batches,
    collate: Collate,
    loss: Loss,
    validate: Validate | None = None,
    options: TrainingOptions | None = None,
    optimizer: Callable[[Any], torch.optim.Optimizer] | None = None,
    hooks: Iterable[Hook] = (),
    name: str = "model",
    data_key: str = "",
) -> History:
    """Trains `model` and leaves it on the device, in evaluation mode, with its best weights.

    Torch's generator is seeded before each step, so a run whose randomness all comes from torch
    resumes exactly on a CPU. Under `torchrun` the processes share each batch, and the gradients
    are those of one process.

    Args:
        model: The module to train.
        batches: From the seed and the epoch (from 0) alone, the example indices of each batch.
        collate: Builds a batch on the CPU from example indices; see `to_device`.
        loss: From the model and a batch, the mean loss over the examples. If the mean is over
            something else, such as tokens, it returns the pair of the mean and their number.
        validate: From the model, a score where higher is better, or a dict of figures whose first
            is that score. Without it the last weights are kept.
        options: The settings.
        optimizer: Builds the optimiser from the model, in place of fused Adam.
        hooks: Called at each step and epoch.
        name: Labels the progress bar and names the checkpoint.
        data_key: Any string that identifies the data; resuming with another is refused.

    Raises:
        InputError: If the loss is not finite, or the checkpoint is damaged or from another run.
    """
    options = options or TrainingOptions()
    device = choose_device(options.device)
    with _own_generator(device):
        run = _Run(model.to(device), device, options, loss, optimizer, list(hooks), name)
        run.start(batches, data_key)
        while not run.state.stop:
            mean_loss = run.train_epoch(batches, collate)
            run.finish_epoch(mean_loss, validate)
    model.load_state_dict(run.best)
    model.eval().zero_grad()
    return run.state.history


@contextmanager
def _own_generator(device: torch.device) -> Iterator[None]:
    """Makes `device` current, and gives the caller's random state back afterwards."""
    gpus = [device.index] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus), torch.cuda.device(gpus[0] if gpus else -1):
        yield


def _adam(model: torch.nn.Module, options: TrainingOptions) -> torch.optim.Optimizer:
    kind = torch.optim.AdamW if options.decoupled_decay else torch.optim.Adam
    parameters = [p for p in model.parameters() if p.requires_grad]
    return kind(parameters, options.learning_rate, weight_decay=options.weight_decay, fused=True)


class _Run:
    def __init__(
        self,
        model: torch.nn.Module,
        device: torch.device,
        options: TrainingOptions,
        loss: Loss,
        make_optimizer: Callable[[Any], torch.optim.Optimizer] | None,
        hooks: list[Hook],
        name: str,
    ) -> None:
        self.model, self.device, self.options = model, device, options
        self.hooks, self.name = hooks, name
        kind: type[Gradients] = Gradients
        if join_processes():
            if options.cuda_graphs:
                raise InputError("CUDA graphs cannot be combined with several processes")
            kind = DistributedGradients
        elif options.cuda_graphs and device.type == "cuda":
            if choose("bilstm", device) == "reference":
                raise InputError("CUDA graphs cannot capture the reference ops, which read values")
            kind = CapturedGradients
        self.rank, self.processes = world()
        self.gradients = kind(model, loss, device, options.mixed_precision)
        self.optimizer = make_optimizer(model) if make_optimizer else _adam(model, options)
        self.learning_rates = [group["lr"] for group in self.optimizer.param_groups]
        self.state = TrainingState(model, self.optimizer)
        widest = torch.float32 if device.type == "mps" else torch.float64
        self.loss_sum = torch.zeros((), dtype=widest, device=device)
        self.workers = options.worker_count(device)
        self.steps_to_settle = _STEPS_BEFORE_WORKERS if kind is CapturedGradients else 0
        self.best: dict[str, Tensor] = {}
        self.average: list[Tensor] = []
        if options.average_decay:
            self.average = [p.detach().clone() for p in self.gradients.parameters]
        folder = options.checkpoints
        self.path = Path(folder, f"{name}.safetensors") if folder else None
        self.identity: dict[str, Any] = {}
        self.saved_at = time.monotonic()

    def start(self, batches: Batches, data_key: str) -> None:
        if not self.path:
            return
        data = hashlib.sha256(data_key.encode())
        for indices in batches(self.options.seed, 0):
            data.update(np.asarray(indices, dtype="<i8").tobytes() + b"|")
        shapes = repr([(key, tuple(t.shape)) for key, t in self.model.state_dict().items()])
        self.identity = {
            **{k: v for k, v in vars(self.options).items() if k not in _FREE_OPTIONS},
            "training data": data.hexdigest()[:12],
            "model": hashlib.sha256(shapes.encode()).hexdigest()[:12],
        }
        if from_main_process(self.path.exists()):
            if not self.options.resume:
                raise InputError(f"{self.path}: a checkpoint exists; resume from it or delete it")
            self._restore(load_checkpoint(self.path, self.identity))

    def train_epoch(self, batches: Batches, collate: Collate) -> float:
        state, options = self.state, self.options
        plan: list[Any] = list(batches(options.seed, state.epoch))
        if not plan:
            raise InputError(f"{self.name}: there is nothing to train on")
        if (scale := state.batch_scale) > 1:
            groups = (plan[first : first + scale] for first in range(0, len(plan), scale))
            plan = [np.concatenate(group).tolist() for group in groups]
        self.model.train()
        orders = [
            Order(indices[self.rank :: self.processes], self._seed_of(number, self.rank))
            for number, indices in enumerate(plan[state.batch :], state.batch + 1)
        ]
        ahead = built_ahead(orders, collate, self.workers, self.steps_to_settle)
        self.steps_to_settle = max(self.steps_to_settle - len(orders), 0)
        progress = progress_bar(
            description=f"{self.name} epoch {state.epoch + 1}/{options.epochs}",
            total=len(plan),
            initial=state.batch,
            unit="batch",
            enabled=options.progress,
        )
        with closing(ahead), progress as bar:
            for order, built in zip(orders, ahead, strict=True):
                done = (state.epoch + (state.batch + 0.5) / len(plan)) / options.epochs
                self._step(order, built, collate, done)
                if self.device.type == "cpu" or state.batch % _GPU_STEPS_PER_CHECK == 0:
                    bar.set_postfix_str(f"loss {self._mean_loss():.4f}", refresh=False)
                    if time.monotonic() - self.saved_at >= options.checkpoint_seconds:
                        self._save()
                bar.update()
        return self._mean_loss()

    def _seed_of(self, batch: int, rank: int) -> int:
        """Batches count from 1, and 0 is the epoch's validation."""
        place = [self.options.seed, self.state.epoch, batch, rank]
        return int(np.random.SeedSequence(place).generate_state(1)[0])

    def _seed(self, seed: int) -> None:
        torch.default_generator.manual_seed(seed)
        if self.device.type != "cpu":
            torch.get_device_module(self.device).manual_seed(seed)

    def _step(self, order: Order, built: bytes | None, collate: Collate, done: float) -> None:
        state, scaler, parameters = self.state, self.gradients.scaler, self.gradients.parameters
        self._seed(order.seed)
        for group, rate in zip(self.optimizer.param_groups, self.learning_rates, strict=True):
            group["lr"] = rate * self.options.learning_rate_factor(done)
        for hook in self.hooks:
            hook.before_step(state)
        batch = to_device(take(order, built, collate), self.device)
        self.model.zero_grad()
        self.loss_sum += self.gradients(batch, len(order.indices))
        scaler.unscale_(self.optimizer)
        for hook in self.hooks:
            hook.after_backward(state)
        if self.options.clip_norm:
            torch.nn.utils.clip_grad_norm_(parameters, self.options.clip_norm)
        scaler.step(self.optimizer)
        scaler.update()
        state.batch += 1
        state.step += 1
        if self.options.average_decay:
            # A short memory at first, so that the initial weights are soon forgotten.
            decay = min(self.options.average_decay, state.step / (state.step + 9))
            with torch.no_grad():
                foreach_lerp_(self.average, list(parameters), 1 - decay)

    def _mean_loss(self) -> float:
        mean = self.loss_sum.item() / self.state.batch
        if not math.isfinite(mean):
            raise self._diverged(f"the loss is {mean}")
        return mean

    def _check_weights(self) -> None:
        for key, parameter in self.model.named_parameters():
            if parameter.requires_grad and not parameter.isfinite().all():
                raise self._diverged(f"the weight {key} is not finite")

    def _diverged(self, fault: str) -> InputError:
        place = f"batch {self.state.batch} of epoch {self.state.epoch + 1}"
        return InputError(
            f"training {self.name} stopped: {fault} after {place}; try a lower learning rate"
        )

    def _swap_average(self) -> None:
        with torch.no_grad():
            for parameter, average in zip(self.gradients.parameters, self.average, strict=False):
                held = parameter.clone()
                parameter.copy_(average)
                average.copy_(held)

    def _score(self, validate: Validate) -> dict[str, float]:
        self._seed(self._seed_of(0, 0))
        with torch.no_grad():
            result = validate(self.model.eval())
        figures = result if isinstance(result, Mapping) else {"score": result}
        # Rounding may differ between machines, and all must stop at the same epoch.
        return from_main_process({key: float(value) for key, value in figures.items()})

    def finish_epoch(self, loss: float, validate: Validate | None) -> None:
        state, history, options = self.state, self.state.history, self.options
        self._check_weights()
        self._swap_average()
        figures = self._score(validate) if validate else {}
        score = next(iter(figures.values()), None)
        if score is not None and math.isnan(score):
            raise InputError(f"training {self.name} stopped: the validation score is nan")
        number = state.epoch + 1
        history.epochs.append({"epoch": number, "loss": loss, **figures, "score": score})
        if score is None or history.best_score is None or score > history.best_score:
            history.best_epoch, history.best_score = number, score
            self.best = {k: t.to("cpu", copy=True) for k, t in self.model.state_dict().items()}
        self._swap_average()
        if options.progress and self.rank == 0:
            shown = "".join(f", {key} {value:.4f}" for key, value in figures.items())
            mark = " (best)" if figures and history.best_epoch == number else ""
            report(f"{self.name} epoch {number}: training loss {loss:.4f}{shown}{mark}")
        for hook in self.hooks:
            hook.after_epoch(state)
        stalled = options.patience is not None and number - history.best_epoch >= options.patience
        state.stop = state.stop or stalled or number == options.epochs
        state.epoch, state.batch = number, 0
        self.loss_sum.zero_()
        self._save()

    def _save(self) -> None:
        if not self.path or self.rank != 0:
            return
        self._check_weights()
        state = {
            "counters": {key: getattr(self.state, key) for key in _COUNTERS},
            "history": dataclasses.asdict(self.state.history),
            "loss_sum": self.loss_sum,
            "weights": self.model.state_dict(),
            "best": self.best,
            "average": self.average,
            "optimizer": self.optimizer.state_dict(),
            "scaler": self.gradients.scaler.state_dict(),
        }
        save_checkpoint(self.path, self.identity, state)
        self.saved_at = time.monotonic()

    def _restore(self, state: Checkpoint) -> None:
        vars(self.state).update(state["counters"], history=History(**state["history"]))
        self.loss_sum.copy_(state["loss_sum"])
        self.model.load_state_dict(state["weights"])
        self.best = state["best"]
        self.average = [tensor.to(self.device) for tensor in state["average"]]
        self.optimizer.load_state_dict(state["optimizer"])
        if state["scaler"]:
            self.gradients.scaler.load_state_dict(state["scaler"])
        if self.options.progress and self.rank == 0:
            place = f"resuming epoch {self.state.epoch + 1} at batch {self.state.batch + 1}"
            report(f"{self.name}: {'already trained' if self.state.stop else place}")

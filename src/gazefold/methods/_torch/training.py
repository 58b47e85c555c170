"""The training loop of all neural methods."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gazefold._utils.progress import track_progress
from gazefold.exceptions import InputError
from gazefold.methods._torch.cuda_graphs import create_static_step
from gazefold.methods._torch.devices import use_mixed_precision, use_seed
from gazefold.methods._torch.memory import retain_freed_memory


@dataclass
class TrainingHistory:
    """Mean losses per epoch, and the 1-based epoch whose weights the model holds."""

    training_losses: list[float] = field(default_factory=list)
    validation_losses: list[float] = field(default_factory=list)
    selected_epoch: int = 0


def train_network[BatchT](
    model: nn.Module,
    generate_batches: Callable[[np.random.Generator], Iterable[BatchT]],
    compute_loss: Callable[[BatchT], Tensor],
    optimizer: torch.optim.Optimizer,
    *,
    epochs: int,
    seed: int,
    scheduler: torch.optim.lr_scheduler.LRScheduler | None = None,
    compute_validation_loss: Callable[[], float] | None = None,
    early_stopping_epochs: int | None = None,
    mixed_precision: bool = True,
    is_static: bool = False,
    description: str = "Epochs",
) -> TrainingHistory:
    """Train `model` in place on its current device, and leave it in evaluation mode.

    Parameters
    ----------
    generate_batches : callable
        Yields the batches of one epoch.
    scheduler : LRScheduler, optional
        Stepped once per epoch.
    compute_validation_loss : callable, optional
        If given, the weights of the epoch with the lowest validation loss are restored.
    early_stopping_epochs : int, optional
        Stop after this many epochs without a lower validation loss.
    mixed_precision : bool, default True
        Allow bfloat16 autocasting. It does not speed up small networks.
    is_static : bool, default False
        Whether the batches, `compute_loss` and `optimizer` meet the requirements of `GraphedStep`.
    description : str, default "Epochs"
        Label of the progress bar.
    """
    device = next(model.parameters()).device
    rng = np.random.default_rng(seed)
    history, best_weights, best_loss = TrainingHistory(), None, math.inf

    def run_eager_step(batch: Any) -> Tensor:
        optimizer.zero_grad()
        with use_mixed_precision(device, mixed_precision):
            loss = compute_loss(batch)
        loss.backward()
        optimizer.step()
        return loss.detach()  # `item()` would synchronize the GPU at every step

    run_step: Callable[[Any], Tensor] = (
        create_static_step(run_eager_step, optimizer, device) if is_static else run_eager_step
    )
    # `seed` initialized the weights; the offset keeps dropout from reusing those random numbers.
    with use_seed(seed + 1, device), retain_freed_memory():
        for epoch in track_progress(range(1, epochs + 1), description):
            model.train()
            losses = [run_step(batch) for batch in generate_batches(rng)]
            mean_loss = torch.stack(losses).float().mean().item()
            if not math.isfinite(mean_loss):
                raise InputError(
                    f"Training diverged in epoch {epoch}: the loss is {mean_loss}. Reduce learning_rate."
                )
            history.training_losses.append(mean_loss)
            if scheduler is not None:
                scheduler.step()
            if compute_validation_loss is None:
                history.selected_epoch = epoch
                continue
            model.eval()
            with torch.no_grad(), use_mixed_precision(device, mixed_precision):
                validation_loss = float(compute_validation_loss())
            history.validation_losses.append(validation_loss)
            if best_weights is None or validation_loss < best_loss:
                best_weights = {name: tensor.clone() for name, tensor in model.state_dict().items()}
                best_loss, history.selected_epoch = validation_loss, epoch
            elif (
                early_stopping_epochs is not None and epoch - history.selected_epoch >= early_stopping_epochs
            ):
                break
    if best_weights is not None:
        model.load_state_dict(best_weights)
    optimizer.zero_grad()
    model.eval()
    return history

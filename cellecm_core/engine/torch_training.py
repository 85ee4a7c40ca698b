"""What training any of the networks takes: a device, one thread per task, and an optimiser."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import torch
from torch.optim.adamw import adamw

from cellecm_core.engine.errors import InputError


def check_device(device: str) -> None:
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError(
            "Training on cuda needs an NVIDIA GPU and a CUDA build of PyTorch. "
            "Set the device to the processor (cpu)."
        )


@contextmanager
def one_thread_per_task() -> Iterator[None]:
    """Tasks already fill the cores, and one thread each keeps sums independent of their number."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class AdamW:
    """Torch's own update. Its optimiser classes spend seconds importing a compiler."""

    def __init__(self, parameters: Iterable[torch.Tensor], decay: float = 0) -> None:
        self.parameters, self.decay = list(parameters), decay
        self.means, self.squares = (
            [torch.zeros_like(p) for p in self.parameters] for _ in range(2)
        )
        self.steps = [one.new_zeros(()) for one in self.parameters]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Uses up the gradients."""
        gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in self.parameters]
        adamw(
            *(self.parameters, gradients, self.means, self.squares, [], self.steps),
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=rate,
            weight_decay=self.decay,
            eps=1e-8,
            maximize=False,
        )
        for one in self.parameters:
            one.grad = None

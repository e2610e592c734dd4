"""Where training runs: the device, its fastest number format, and the processes of `torchrun`."""

import ctypes
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import torch
import torch.distributed as distributed
from torch import Tensor

from model_store.errors import NextclickError

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype = torch.float32
    rank: int = 0
    processes: int = 1
    card: str | None = None
    fallback_reason: str | None = None
    """Why a card that is present was passed over."""

    @property
    def description(self) -> str:
        """Such as "cuda:0 (NVIDIA L4) in bfloat16"."""
        card = f" ({self.card})" if self.card else ""
        reason = f", because {self.fallback_reason}" if self.fallback_reason else ""
        return f"{self.device}{card} in {str(self.dtype).removeprefix('torch.')}{reason}"

    def mixed_precision(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16)

    def share(self, examples: Tensor) -> Tensor:
        """This process's part of a batch that every process has drawn alike."""
        return examples[self.rank :: self.processes]

    def sum_gradients(self, tensors: Iterable[Tensor]) -> None:
        if self.processes == 1:
            return
        gradients = [tensor.grad for tensor in tensors if tensor.grad is not None]
        joined = torch.cat([gradient.flatten() for gradient in gradients])
        distributed.all_reduce(joined)
        parts = joined.split([gradient.numel() for gradient in gradients])
        for gradient, part in zip(gradients, parts, strict=True):
            gradient.copy_(part.view_as(gradient))


def keep_freed_memory() -> None:
    """glibc hands large blocks back to the kernel, and every step then faults them in again."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_MMAP_MAX, 0)
        mallopt(M_TRIM_THRESHOLD, 2**30)


@contextmanager
def open_hardware(wanted: str = "auto") -> Iterator[Hardware]:
    alone = int(os.environ.get("WORLD_SIZE", 1)) == 1
    hardware = _choose(wanted, alone)
    if alone:
        yield hardware
        return
    distributed.init_process_group("nccl" if hardware.device.type == "cuda" else "gloo")
    try:
        yield replace(hardware, rank=distributed.get_rank(), processes=distributed.get_world_size())
    finally:
        distributed.destroy_process_group()


def _choose(wanted: str, alone: bool) -> Hardware:
    if wanted == "cuda" and not torch.cuda.is_available():
        raise NextclickError(
            "--device cuda was asked for, but torch finds no CUDA card. "
            "Install a CUDA build of torch and its driver, or use --device cpu."
        )
    if wanted == "cpu" or not torch.cuda.is_available():
        return _cpu()
    try:
        return _tried_card()
    except Exception as error:  # Starting CUDA raises errors with no narrower base.
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        reason = f"torch cannot train on the card: {cause}"
        # Under torchrun, a process that moved to the CPU alone would leave the others waiting.
        if wanted == "cuda" or not alone:
            raise NextclickError(
                f"{reason}. Install a build of torch that supports it, or use --device cpu."
            ) from error
        return _cpu(reason)


def _cpu(fallback_reason: str | None = None) -> Hardware:
    keep_freed_memory()
    dtype = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
    return Hardware(torch.device("cpu"), dtype, fallback_reason=fallback_reason)


def _tried_card() -> Hardware:
    """Train a tiny model for a step: torch also lists cards for which its build has no kernels."""
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    torch.cuda.set_device(device)
    native_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
    dtype = torch.bfloat16 if native_bfloat16 else torch.float32
    hardware = Hardware(device, dtype, card=torch.cuda.get_device_name(device))
    weights = torch.ones(8, 8, device=device, requires_grad=True)
    with hardware.mixed_precision():
        loss = (weights @ weights).logsumexp(1).sum()
    torch.autograd.grad(loss, weights)[0].cpu()  # A kernel's failure shows when its result is read.
    return hardware

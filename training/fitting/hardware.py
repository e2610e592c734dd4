"""Where training runs: the device, its fastest number format, and the processes of `torchrun`."""

import ctypes
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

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
    if wanted == "cuda" and not torch.cuda.is_available():
        raise NextclickError(
            "--device cuda was asked for, but torch finds no CUDA card. "
            "Install a CUDA build of torch and its driver, or use --device cpu."
        )
    if wanted != "cpu" and torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
        native_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        keep_freed_memory()
        device = torch.device("cpu")
        native_bfloat16 = torch.cpu._is_avx512_bf16_supported()
    dtype = torch.bfloat16 if native_bfloat16 else torch.float32

    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Hardware(device, dtype)
        return
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Hardware(device, dtype, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()

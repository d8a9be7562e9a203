"""The processes that `torchrun` starts. One process alone is a team of one.

Every batch is dealt out over the team and its features are gathered again, so that each process
computes the whole loss. A method therefore runs the same on any number of processes.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed, nn

from reid_sdk.errors import DeviceError, ReidError

T = TypeVar("T")


@dataclass(frozen=True)
class Team:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    @property
    def mine(self) -> slice:
        """This process's share of any list. Shares do not overlap, and none is padded."""
        return slice(self.rank, None, self.size)

    def gather(self, share: Tensor, count: int) -> Tensor:
        """All `count` rows, from each process's share. Gradients flow to the share alone."""
        if self.size == 1:
            return share
        whole = share.new_zeros(count, *share.shape[1:])
        whole[self.mine] = share.detach()
        distributed.all_reduce(whole)
        if share.requires_grad:
            # DDP averages the shares' gradients, and the whole loss needs their sum.
            whole[self.mine] = share.detach() + self.size * (share - share.detach())
        return whole

    def lead(self, work: Callable[[], T]) -> T:
        """Do `work` in the first process alone, and give everyone its result or its error."""
        if self.size == 1:
            return work()
        outcome: list[Any] = [None, None]
        if self.leads:
            try:
                outcome[0] = work()
            except ReidError as error:
                outcome[1] = error
        distributed.broadcast_object_list(outcome)
        if outcome[1]:
            raise outcome[1]
        return outcome[0]

    def agree(self, module: nn.Module) -> None:
        """Give everyone the first process's BatchNorm statistics."""
        for buffer in module.buffers() if self.size > 1 else ():
            distributed.broadcast(buffer, 0)

    def parallel(self, module: nn.Module) -> nn.Module:
        return module if self.size == 1 else nn.parallel.DistributedDataParallel(module)


@contextmanager
def joining(device: torch.device) -> Iterator[Team]:
    """Join the other processes, if `torchrun` started any."""
    if distributed.is_initialized():  # by the caller, who also ends it
        yield Team(device, distributed.get_rank(), distributed.get_world_size())
        return
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Team(device)
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        if device.index >= (count := torch.cuda.device_count()):
            raise DeviceError(f"this machine has {count} GPUs: lower --nproc-per-node")
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Team(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()

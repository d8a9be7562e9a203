"""The distributed context: the processes that `torchrun` starts, or one process alone.

Every batch is sharded over the processes and its features are gathered again, so that each
computes the whole loss. A method therefore runs the same on any number of processes.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor, distributed, nn

from reid_sdk.errors import DeviceError, ReidError

# Decoding or clustering a large set outlasts NCCL's ten minutes, which training steps still keep.
LONGEST_WAIT = timedelta(days=1)


@dataclass(frozen=True)
class Distributed:
    device: torch.device
    rank: int = 0
    world_size: int = 1
    local_rank: int = 0  # among this machine's processes, whose ranks are consecutive
    waiting: distributed.ProcessGroup | None = None  # for collectives that wait on others' work

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    @property
    def shard(self) -> slice:
        """This process's shard of any list. Shards do not overlap, and none is padded."""
        return slice(self.rank, None, self.world_size)

    def all_gather(self, shard: Tensor, count: int) -> Tensor:
        """All `count` rows, from each process's shard. Gradients flow to the shard alone."""
        if self.world_size == 1:
            return shard
        whole = shard.new_zeros(count, *shard.shape[1:])
        whole[self.shard] = shard.detach()
        distributed.all_reduce(whole)
        if shard.requires_grad:
            # DDP averages the shards' gradients, and the whole loss needs their sum.
            whole[self.shard] = shard.detach() + self.world_size * (shard - shard.detach())
        return whole

    def on_rank_zero[T](self, work: Callable[[], T]) -> T:
        """Do `work` on rank 0 alone, and broadcast its result or its error."""
        if self.world_size == 1:
            return work()
        outcome = [_attempt(work) if self.is_main else None]
        distributed.broadcast_object_list(outcome, 0, self.waiting)
        return _results(outcome)[0]

    def on_each_machine[T](self, work: Callable[[], T]) -> T:
        """Do `work` in each machine's first process, and give its result to that machine's others.

        An error on one machine reaches all.
        """
        if self.world_size == 1:
            return work()
        outcomes: list[Any] = [None] * self.world_size
        own = None if self.local_rank else _attempt(work)
        distributed.all_gather_object(outcomes, own, self.waiting)
        return _results(outcomes)[self.rank - self.local_rank]

    def broadcast_buffers(self, module: nn.Module) -> None:
        """Give every process the BatchNorm statistics of rank 0."""
        for buffer in module.buffers() if self.world_size > 1 else ():
            distributed.broadcast(buffer, 0)

    def ddp(self, module: nn.Module) -> nn.Module:
        return module if self.world_size == 1 else nn.parallel.DistributedDataParallel(module)


@contextmanager
def process_group(device: torch.device) -> Iterator[Distributed]:
    """Join the other processes, if `torchrun` started any."""
    if distributed.is_initialized():  # by the caller, who also ends it
        yield _joined(device)
        return
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Distributed(device)
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        if device.index >= (count := torch.cuda.device_count()):
            raise DeviceError(f"this machine has {count} GPUs: lower --nproc-per-node")
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield _joined(device)
    finally:
        distributed.destroy_process_group()


def _joined(device: torch.device) -> Distributed:
    waiting = distributed.new_group(timeout=LONGEST_WAIT)
    assert isinstance(waiting, distributed.ProcessGroup)  # every process is a member
    # NCCL connects a group at its first use, and that must not wait on anyone's work.
    distributed.all_reduce(torch.zeros(1, device=device), group=waiting)
    rank, local_rank = distributed.get_rank(), int(os.environ.get("LOCAL_RANK", 0))
    return Distributed(device, rank, distributed.get_world_size(), local_rank, waiting)


def _attempt[T](work: Callable[[], T]) -> T | ReidError:
    try:
        return work()
    except ReidError as error:
        return error


def _results(outcomes: list[Any]) -> list[Any]:
    for outcome in outcomes:
        if isinstance(outcome, ReidError):
            raise outcome
    return outcomes

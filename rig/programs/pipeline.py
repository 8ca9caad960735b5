"""pipeline.py STAGE_COUNT: train a model of one layer per stage for five steps, with gloo.

Ranks are in Megatron's order: the replicas of a stage are consecutive. With one stage, the only
traffic is the all-reduce of the gradients.
"""

import sys

import torch
import torch.distributed as dist

WIDTH, MICROBATCH_SIZE, MICROBATCH_COUNT, STEP_COUNT = 1024, 32, 4, 5


def run_microbatch(layer: torch.nn.Module, previous_rank: int, next_rank: int) -> None:
    inputs = torch.randn(MICROBATCH_SIZE, WIDTH)
    if previous_rank >= 0:
        dist.recv(inputs, previous_rank)
    outputs = layer(inputs.requires_grad_())
    output_gradient = outputs.detach().clone()
    if next_rank < dist.get_world_size():
        dist.send(outputs.detach(), next_rank)
        dist.recv(output_gradient, next_rank)
    outputs.backward(output_gradient)
    if previous_rank >= 0:
        dist.send(inputs.grad, previous_rank)


def main() -> None:
    dist.init_process_group("gloo")
    rank, replica_count = dist.get_rank(), dist.get_world_size() // int(sys.argv[1])
    replicas, _ = dist.new_subgroups(replica_count)
    torch.manual_seed(rank // replica_count)
    layer = torch.nn.Linear(WIDTH, WIDTH, bias=False)
    torch.manual_seed(rank)
    for _ in range(STEP_COUNT):
        layer.zero_grad()
        for _ in range(MICROBATCH_COUNT):
            run_microbatch(layer, rank - replica_count, rank + replica_count)
        dist.all_reduce(layer.weight.grad, group=replicas)
        layer.weight.data -= 1e-4 * layer.weight.grad
    dist.barrier()
    dist.destroy_process_group()


main()

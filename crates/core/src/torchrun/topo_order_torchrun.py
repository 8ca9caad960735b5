"""Makes torchrun number its nodes by topo-order's plan, and bind each worker.

PyTorch 2.6 and later call `install` through the entry point group `torchrun.handlers`. That happens
in every process that imports the rendezvous package, so the work waits until an agent creates its
rendezvous handler. This file must run on every Python that those releases support: 3.9 and later.
"""

from __future__ import annotations

import importlib
import inspect
import json
import os
import sys
import zipfile
import zlib
from collections.abc import Callable
from typing import Any, NoReturn

ELASTIC_PACKAGE = "torch.distributed.elastic"
# A member of the archive that holds this module. workers.rs defines its content.
BINDINGS_FILE = "worker_bindings.json"
# Set on a node's descriptor. The rendezvous pickles it along with the descriptor's own fields, but
# neither compares nor hashes it, so an agent without this module is not affected.
POSITION_ATTRIBUTE = "topo_order_position"


def install() -> Callable[[object], NoReturn]:
    """The entry point. It must return the factory of a rendezvous backend."""
    registry = importlib.import_module(f"{ELASTIC_PACKAGE}.rendezvous.api").rendezvous_handler_registry
    create_handler = registry.create_handler

    def create_planned_handler(*args: Any, **kwargs: Any) -> Any:
        handler = create_handler(*args, **kwargs)
        node_rank = os.environ.get("TOPO_ORDER_NODE_RANK", "")
        if node_rank.isdecimal():
            patch_worker_start(is_first_node=node_rank == "0")
            # With the static backend, the user's --node-rank decides.
            if handler.get_backend() != "static":
                plan_id = zlib.crc32(os.fsencode(os.environ.get("TOPO_ORDER_NODELIST", "")))
                patch_rendezvous(handler, (plan_id, int(node_rank)))
        return handler

    registry.create_handler = create_planned_handler
    return reject_backend


def reject_backend(_parameters: object) -> NoReturn:
    raise ValueError("topo_order is not a rendezvous backend; use --rdzv-backend=c10d")


def warn(message: str) -> None:
    # One write, since the step's nodes share stderr.
    sys.stderr.write(f"topo-order: {message}\n")


def get_torch_version() -> str:
    return str(importlib.import_module("torch").__version__)


def patch_rendezvous(handler: Any, position: tuple[int, int]) -> None:
    """Make `handler` rank the nodes by `position`, which is a plan's id and this node's rank in it.

    After a round that did not follow the plan, the node with rank 0 prints the cause.
    """
    next_rendezvous = handler.next_rendezvous
    patch_error = None
    try:
        patch_rank_assignment(handler, position)
    except (AttributeError, TypeError) as error:
        patch_error = f"PyTorch {get_torch_version()} has an unknown {handler.get_backend()} rendezvous ({error})"

    def join_next_round() -> Any:
        result = next_rendezvous()
        if result.rank == 0 and result.world_size > 1:
            cause = patch_error or find_order_mismatch(handler._state_holder.state.participants)
            if cause:
                warn(f"torchrun did not follow the plan, so ordering gains nothing: {cause}")
        return result

    handler.next_rendezvous = join_next_round


def patch_rank_assignment(handler: Any, position: tuple[int, int]) -> None:
    """Raises AttributeError or TypeError, with nothing changed, if PyTorch's private names differ."""
    executor, state_holder = handler._op_executor, handler._state_holder
    mark_complete = executor._mark_rendezvous_complete
    inspect.signature(mark_complete).bind()
    if not isinstance(state_holder.state.participants, dict):
        raise TypeError("participants is not a dict")

    # Whichever agent completes a round assigns the ranks of all.
    def mark_complete_in_plan_order() -> None:
        mark_complete()
        participants = state_holder.state.participants
        participants.update(compute_planned_ranks(participants) or {})

    vars(handler._this_node)[POSITION_ATTRIBUTE] = position
    executor._mark_rendezvous_complete = mark_complete_in_plan_order


def compute_planned_ranks(participants: dict[Any, int]) -> dict[Any, int] | None:
    """The rank of each node descriptor, or None unless all have a position in the same plan."""
    positions = {node: getattr(node, POSITION_ATTRIBUTE, (None, None)) for node in participants}
    plan_ids = {plan_id for plan_id, _ in positions.values()}
    if len(plan_ids) != 1 or None in plan_ids:
        return None
    # Agents on the same node keep PyTorch's order.
    nodes = sorted(participants, key=lambda node: (positions[node], participants[node]))
    return {node: rank for rank, node in enumerate(nodes)}


def find_order_mismatch(participants: dict[Any, int]) -> str | None:
    planned_ranks = compute_planned_ranks(participants)
    if planned_ranks is None:
        return f"the {len(participants)} agents were not all started by one step with its PYTHONPATH"
    if planned_ranks != participants:
        return f"PyTorch {get_torch_version()} assigned the ranks in an unknown way"
    return None


def read_bindings() -> dict[str, Any] | None:
    with zipfile.ZipFile(os.path.dirname(__file__)) as archive:
        if BINDINGS_FILE not in archive.namelist():
            return None
        bindings: dict[str, Any] = json.loads(archive.read(BINDINGS_FILE))
        return bindings


def patch_worker_start(is_first_node: bool) -> None:
    """Bind the workers that this agent starts, if its task is bound."""
    try:
        bindings = read_bindings()
        if bindings is None:
            return
        module = importlib.import_module(f"{ELASTIC_PACKAGE}.multiprocessing.subprocess_handler.subprocess_handler")
        start_worker = inspect.unwrap(module.SubprocessHandler.__init__)
        signature = inspect.signature(start_worker)
        signature.bind_partial(env={}, local_rank_id=0)
    except (AttributeError, ImportError, OSError, TypeError) as error:
        if is_first_node:
            warn(f"the workers of PyTorch {get_torch_version()} are not bound: {error}")
        return

    def start_bound_worker(*args: Any, **kwargs: Any) -> None:
        call = signature.bind(*args, **kwargs)
        agent_cpus = os.sched_getaffinity(0)
        cpus, call.arguments["env"] = select_binding(bindings, call.arguments, agent_cpus)
        # The child inherits this thread's affinity, so it allocates no memory on other cores first.
        os.sched_setaffinity(0, cpus)
        try:
            start_worker(*call.args, **call.kwargs)
        finally:
            os.sched_setaffinity(0, agent_cpus)

    vars(start_bound_worker)["__wrapped__"] = start_worker
    module.SubprocessHandler.__init__ = start_bound_worker


def select_binding(
    bindings: dict[str, Any], arguments: dict[str, Any], agent_cpus: set[int]
) -> tuple[set[int], dict[str, str]]:
    """The CPUs and the variables of the worker that SubprocessHandler starts with `arguments`."""
    worker_variables: dict[str, str] = arguments["env"]
    worker_count = worker_variables.get("LOCAL_WORLD_SIZE", "1")
    task = bindings["task"]
    is_user_binding = (
        arguments.get("numa_options") is not None
        or agent_cpus != set(task["cpus"])
        or any(os.environ.get(name) != value for name, value in bindings["gpu_lists"].items())
    )
    if worker_count in bindings["workers"] and not is_user_binding:
        worker = bindings["workers"][worker_count][arguments["local_rank_id"]]
        cpus, variables = set(worker["cpus"]), worker["variables"]
    else:
        # Without this, every worker would start a thread for each of the task's cores.
        thread_count = str(max(1, min(bindings["thread_count"], len(agent_cpus)) // int(worker_count)))
        cpus, variables = agent_cpus, dict.fromkeys(bindings["thread_variables"], thread_count)
    # A variable that no longer has the value that the task was given is the user's.
    managed_names = {name for name, value in task["variables"].items() if os.environ.get(name) == value}
    return cpus, {**worker_variables, **{name: variables[name] for name in managed_names & variables.keys()}}

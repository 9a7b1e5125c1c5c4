"""A longer check of a custom model's functions than each of its instances gets."""

from chains.landscapes.custom import Custom
from mcmc_barriers import arguments
from mcmc_barriers.memory import require_memory
from mcmc_barriers.models.custom import CustomModel
from mcmc_barriers.models.custom_data import check, example_states
from mcmc_barriers.models.instances import Instance


def check_energy(instance: Instance, *, moves: int = 10_000, seed: int = 0) -> float:
    """Compare `change` with the difference of two energies on random moves at all levels.

    It raises ValueError at a move where they disagree, and otherwise returns the largest error.
    """
    model, landscape = arguments.of_type("instance", instance, Instance, "an instance").model, instance.landscape
    if not (isinstance(model, CustomModel) and isinstance(landscape, Custom)):
        raise TypeError(f"instance must be of a custom model, not of {model}")
    moves = arguments.whole("moves", moves, 1, 10**7)
    require_memory(moves * (200 + 16 * model.squared_norm), f"{moves:,} states")
    return check(model, landscape, example_states(landscape.space, moves, arguments.seed_or_fresh(seed)))

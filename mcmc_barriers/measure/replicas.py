"""Tuning the ladder of a `Tempering` chain, and the record of how well its replicas mixed."""

from dataclasses import dataclass, replace

import numpy as np

from chains.pool import Pool
from chains.randomness import derive_key
from chains.runs import ROUND_TRIPS, Runs
from mcmc_barriers.measure.engines import engine_for
from mcmc_barriers.measure.equilibrium.temperatures import exchange_rates, respaced
from mcmc_barriers.measure.journal import kept
from mcmc_barriers.measure.scatter import uniform_states
from mcmc_barriers.models.base import Model
from mcmc_barriers.models.dynamics import Sampler
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.models.schedules import MOST_REPLICAS, Tempering
from mcmc_barriers.models.seeds import Purpose, derive_seed
from mcmc_barriers.results.records import Array, Record, array

_PILOTS, _FIRST_REPLICAS = 4, 8
_TURNS = 16, 16, 16, 32, 32, 64, 128
_FEWEST_ROUND_TRIPS = 2


@dataclass(frozen=True, eq=False)
class Exchanges(Record):
    """`acceptance` is each neighbouring pair's share of exchanges; a round trip is hottest to coldest and back."""

    tuning_steps: int
    """The steps that tuning the ladder took. They are not in any reported time."""
    acceptance: Array = array("pair")
    round_trips: Array = array("run")

    def __str__(self) -> str:
        tuned = f", tuned in {self.tuning_steps:.2g} further steps" * bool(self.tuning_steps)
        replicas = f"{len(self.acceptance) + 1} replicas{tuned}"
        if np.isnan(self.acceptance).any():
            return f"{replicas}; the runs were too short for all pairs to try an exchange"
        shares = f"{self.acceptance.min():.2g} to {self.acceptance.max():.2g}"
        return f"{replicas}; exchange rates {shares}; {self.round_trips.mean():.3g} round trips a run"

    @property
    def warning(self) -> str:
        few = self.round_trips.mean() < _FEWEST_ROUND_TRIPS
        return "The replicas made hardly any round trips, so the coldest one may not be in equilibrium." * bool(few)


def exchanges(ladders: Array, replicas: int, tuning_steps: int) -> Exchanges | None:
    """From `Runs.ladder`, of one instance or of many."""
    if replicas == 1:
        return None
    ladders = ladders.reshape(-1, replicas, ladders.shape[-1])
    return Exchanges(tuning_steps, exchange_rates(ladders), ladders[:, 0, ROUND_TRIPS].copy())


def tuned(instance: Instance, sampler: Sampler, seed: int, pool: Pool) -> tuple[Sampler, int]:
    """The sampler with its ladder filled in, and the steps that took. Pilots do not use the planted state."""
    if not isinstance(sampler, Tempering) or sampler.betas:
        return sampler, 0
    return kept(lambda: _tune(instance, sampler, seed, pool))


def _tune(instance: Instance, sampler: Tempering, seed: int, pool: Pool) -> tuple[Sampler, int]:
    space, seed, steps = instance.landscape.space, derive_seed(seed, Purpose.TUNING), 0
    betas = np.linspace(0, sampler.beta, _FIRST_REPLICAS)
    states = uniform_states(space, instance.model.levels.log_by_matches, _PILOTS * len(betas), seed)
    for index, turns in enumerate(_TURNS):
        engine, runs = (
            engine_for(instance, replace(sampler, betas=tuple(betas))),
            Runs.start(derive_key(seed, index), states),
        )
        engine.advance(runs, turns * engine.schedule.turn + 1, pool)
        steps += int(runs.clock.sum())
        rates = exchange_rates(runs.ladder.reshape(_PILOTS, len(betas), -1))
        betas, nearest = respaced(betas, rates, MOST_REPLICAS)
        states = runs.states.reshape(_PILOTS, -1, space.slots)[:, nearest].reshape(-1, space.slots)
    return replace(sampler, betas=tuple(betas)), steps


def chain_rows(chain: Sampler, model: Model, mixing: Exchanges | None) -> list[tuple[str, str]]:
    """What a result's table says about its chain."""
    ladder = [("ladder", str(mixing))] if mixing else []
    return [("locality", f"Δ = {chain.local.locality(model):.3g}"), *ladder]

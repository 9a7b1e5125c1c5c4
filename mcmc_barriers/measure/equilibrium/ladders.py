"""Independent ladders of replicas at several temperatures. Their clock is not the user's."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from chains.engine import Engine
from chains.pool import Pool
from chains.randomness import derive_key
from chains.runs import PASSAGES, TURNS, Log, Runs
from mcmc_barriers.measure.engines import checked_engine, exchanging
from mcmc_barriers.measure.equilibrium.compound import CompoundMove, make_steps
from mcmc_barriers.measure.equilibrium.temperatures import exchange_rates
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.models.seeds import derive_seed
from mcmc_barriers.results.records import Array

_CALL_WORK = 5e5
"""The Python around one call of the engine."""

_MOVES_AT_A_PAUSE, _FEWEST_PAUSES = 4, 4

_BATCH = 512
"""A compound move is tried about this often at a pause, over all replicas. Fewer would cost NumPy as much."""

_ENOUGH_TURNS, _LONGEST_TURN = 512, 8
"""Exchanges cost as much as a turn of a cold replica, so a run with this many to spare makes its turns longer."""

_EDGE_SHARE = 10
"""A trip through the levels need only reach the outer tenth of them at each end."""


class Samples(NamedTuple):
    """What a run recorded. Arrays begin with the axes (ladder, rung, draw), unless they say otherwise."""

    matches: Array
    energies: Array
    changes: Array
    """If probes were kept: the change in energy of a uniform move down a level, and of one up."""
    states: Array
    level_trips: float
    """End-to-end passages through the levels, for each ladder."""
    rung_trips: float
    """The same through the temperatures."""
    turns: int
    """How often each ladder paused for exchanges."""
    exchange_rates: Array
    """For each pair of rungs."""
    acceptance: float
    """Of the coldest rung's single moves."""
    lowest: Array
    """If the best states were kept: the one that each ladder met at any step."""


def _trips(paths: Array, low: int, high: int) -> int:
    """How many times the rows go from one extreme to the other."""
    rows, columns = np.nonzero((paths <= low) | (paths >= high))
    ends = paths[rows, columns] >= high
    return int(((ends[1:] != ends[:-1]) & (rows[1:] == rows[:-1])).sum())


class Ladders:
    """`states` are by (ladder, rung), and `log_bias` by (rung, matches). Betas ascend.

    Rung j samples exp(-betas[j] H + log_bias[j, matches]). If `boosted`, half of the swaps bring in a planted site.
    """

    def __init__(
        self, instance: Instance, betas: Array, log_bias: Array, states: Array, seed: int, pool: Pool, boosted: bool
    ) -> None:
        self.instance = instance
        self.betas = betas
        self.log_bias = log_bias
        self.states = states
        self.boosted = boosted
        self.moves: Sequence[CompoundMove] = ()
        self.work = 0.0
        self.steps = 0
        self._seed = seed
        self._pool = pool
        self._runs_so_far = 0
        self._moves_so_far = 0
        self._pause_work = math.inf

    def move_rungs(self, betas: Array, sources: Array) -> None:
        """Take on these temperatures, each with the states of an old rung. The bias must be set afterwards."""
        self.betas = betas
        self.states = np.ascontiguousarray(self.states[:, sources])

    def run(self, length: int, draws: int, keep: Collection[str] = (), *, skip: int = 0) -> Samples:
        """Run each replica for `skip` steps, and then for `length` more with evenly spaced draws.

        `keep` may name "states", "probes" and "best".
        """
        ladders, rungs, slots = self.states.shape
        engine = self._engine(length)
        self._runs_so_far += 1
        key = derive_key(self._seed, self._runs_so_far, 0)
        runs = Runs.start(key, self.states.reshape(-1, slots).copy(), keep_best="best" in keep)
        steps = skip + length // draws * np.arange(1, draws + 1)
        log = Log.empty(self.instance.landscape.space, steps, ladders * rungs, ("tracked", "walkers", *keep))
        last = int(steps[-1])
        self._advance(engine, runs, log, last)
        self.states = runs.states.reshape(self.states.shape)
        self.work += engine.work_of(runs.counts) + _CALL_WORK + log.matches.size * engine.work(4 * len(keep), 0)
        self.steps += last * ladders * rungs
        return self._samples(engine, runs, log, recorded_share=1 - skip / max(last, 1))

    def _engine(self, length: int) -> Engine:
        rungs = len(self.betas)
        schedule = exchanging(self.instance, rungs)
        stretch = int(np.clip(length // (_ENOUGH_TURNS * schedule.turn), 1, _LONGEST_TURN))
        schedule = schedule._replace(turn=stretch * schedule.turn)
        # Metropolis moves more often, but on its own it can be periodic.
        glauber = rungs == 1
        return checked_engine(self.instance, self.betas, glauber, fine=True, auxiliary=self.boosted, schedule=schedule)

    def _advance(self, engine: Engine, runs: Runs, log: Log, last: int) -> None:
        """Single moves, with pauses for compound moves that cost about as much again."""
        rules = engine.rules(self.log_bias)
        if not self.moves:
            engine.advance(runs, last, self._pool, rules=rules, log=log)
            return
        steps = last * len(runs.states)
        pauses = max(_FEWEST_PAUSES, int(engine.work(steps, steps / 4) / self._pause_work))
        random = np.random.default_rng(derive_seed(self._seed, self._runs_so_far))
        work = pauses * (_CALL_WORK + engine.work(0, 0, 0, len(runs.states)))
        for until in np.linspace(0, last, pauses + 1)[1:].round():
            engine.advance(runs, int(until), self._pool, rules=rules, log=log)
            work += self._make_compound_moves(runs, engine.scale, random)
        self._pause_work = work / pauses
        self.work += work
        self._pool.count(work=work)

    def _make_compound_moves(self, runs: Runs, scale: float, random: np.random.Generator) -> float:
        """The next few of the moves, on every replica. Give their work."""
        landscape, replicas = self.instance.landscape, len(runs.states)
        rungs = np.arange(replicas) % len(self.betas)
        betas, log_bias = self.betas[rungs], self.log_bias[rungs]
        changed, work = np.zeros(replicas, bool), 0.0
        for _ in range(min(len(self.moves), _MOVES_AT_A_PAUSE)):
            move = self.moves[self._moves_so_far % len(self.moves)]
            self._moves_so_far += 1
            steps = math.ceil(_BATCH / replicas)
            moved, move_work = make_steps(move, landscape, runs.states, betas, log_bias, steps, random)
            changed |= moved
            work += move_work
        # An exchange may come before the engine next reads these states.
        states = runs.states[changed]
        runs.matches[changed] = landscape.space.matches(states)
        values = (landscape.by_matches[runs.matches[changed]] - landscape.energies(states)) / landscape.unit
        runs.tracked[changed] = np.rint(values * scale)
        return work

    def _samples(self, engine: Engine, runs: Runs, log: Log, recorded_share: float) -> Samples:
        landscape = self.instance.landscape
        ladders, rungs, slots = self.states.shape
        matches = log.matches.reshape(ladders, rungs, -1)
        changes = np.zeros(0)
        if len(log.probes):
            beside = np.clip(matches[..., None] + np.array([-1, 1]), 0, landscape.space.most_shared)
            gains = log.probes.reshape(beside.shape) / engine.scale
            changes = landscape.energy(beside, gains) - landscape.by_matches[matches, None]
        lowest = runs.best_states
        if len(lowest):
            best_rungs = runs.best.reshape(ladders, rungs).argmax(axis=1)
            lowest = lowest.reshape(self.states.shape)[np.arange(ladders), best_rungs]
        passages = int(runs.ladder[:, PASSAGES].sum()) / ladders
        coldest = slice(rungs - 1, None, rungs)
        return Samples(
            matches=matches,
            energies=landscape.energy(matches, log.tracked.reshape(matches.shape) / engine.scale),
            changes=changes,
            states=log.states.reshape(*matches.shape, slots) if len(log.states) else log.states,
            level_trips=self._level_trips(log) / ladders,
            rung_trips=passages * recorded_share if rungs > 1 else math.inf,
            turns=int(runs.ladder[0, TURNS]),
            exchange_rates=exchange_rates(runs.ladder.reshape(ladders, rungs, -1)),
            acceptance=float(runs.accepted[coldest].sum() / max(runs.clock[coldest].sum(), 1)),
            lowest=lowest,
        )

    def _level_trips(self, log: Log) -> int:
        of_matches = self.instance.model.levels.of_matches
        by_walker = np.empty_like(log.matches)
        by_walker[log.walkers, np.arange(len(log.steps))] = of_matches[log.matches]
        allowed = np.unique(of_matches[self.log_bias[0] > -np.inf])
        edge = len(allowed) // _EDGE_SHARE
        return _trips(by_walker, allowed[edge], allowed[-1 - edge])

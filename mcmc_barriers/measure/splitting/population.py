"""One run of splitting: a population of weighted walkers, followed from the start to the horizon.

Each epoch has one pass up through the bands. A bin's walkers are resampled to a set number, and each runs
until it climbs into a higher band, falls to a much likelier one, or the epoch ends. Climbers go on in the same
pass. The others wait for the next, with their own clocks, so further passes after the last epoch finish them.

Resampling keeps every state's expected weight, whatever it knows of the past. So each replica's weight of
hits is unbiased. Replicas share no start and no random number, so their errors are uncorrelated.
"""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from chains.engine import Engine
from chains.pool import Pool
from chains.randomness import derive_key
from chains.runs import Runs
from mcmc_barriers.measure.splitting.bins import CLIMBED, KINDS, STAYED, Bins
from mcmc_barriers.measure.splitting.walkers import Walkers
from mcmc_barriers.models.levels import log_sum, log_sums
from mcmc_barriers.models.seeds import Purpose, generator
from mcmc_barriers.results.records import Array

VISIT_WORK = 4e5
"""What it costs to resample a bin and set its walkers going."""
_WALKER_WORK, _SLOT_WORK = 300, 2
"""The same for each walker, and for each entry of its state."""
_LOG_FALL = math.log(8)
"""A walker has fallen when it is in a band with this much more weight. A smaller fall is not worth a stop."""
_MOST_EXTRA_PASSES = 30
"""After this many passes beyond the last epoch, a fall no longer stops a walker, so the run must end."""
_LEAST_SCALE = 1 / 16
"""The furthest that bins shrink when a run is costing more than was planned."""
_LARGEST_OVERRUN, _SPARE_SHARE = 3, 0.02
"""A visit may cost this many times its plan, and this share of the run besides. A bin's price can leap between runs,
as when its walkers no longer count as fallen."""


class Plan(NamedTuple):
    """A run's tables by epoch, band and kind, and its limits on work."""

    sizes: Array
    """The number of walkers in each bin."""
    works: Array
    """What they are expected to cost; zero where that is not known."""
    aim: float
    """Bins shrink to keep the work under this."""
    limit: float
    """The run is given up past this."""


class Visit(NamedTuple):
    """What one pass did in one bin."""

    pass_index: int
    band: int
    kind: int
    log_weight: float
    """Of all its walkers together."""
    size: float
    """The number of walkers that the weight was shared among, had it been a full bin."""
    walkers: int
    work: float
    log_flows: Array
    """The weight that went on to each band. What is missing reached the horizon."""


class Population:
    """`run` fills in `hits`, `visits` and `work`."""

    def __init__(self, engine: Engine, bins: Bins, plan: Plan, seed: int, pool: Pool) -> None:
        self._engine, self._bins, self._plan, self._seed, self._pool = engine, bins, plan, seed, pool
        self._rules, self._random = engine.rules(), generator(seed, Purpose.RUNS)
        self._waiting: dict[tuple[int, int], list[Walkers]] = defaultdict(list)
        self._log_weights = np.full(bins.shape[1:], -np.inf)
        self._work_ahead = np.cumsum(plan.works.ravel()[::-1])[::-1].reshape(bins.shape)
        self._scales = np.ones(bins.shape[1:])
        self.hits: list[Walkers] = []
        self.visits: list[Visit] = []
        self.work = 0.0
        self.reached = 0
        """The step at which the current epoch begins."""

    def run(self, starts: Walkers) -> bool:
        """Follow the walkers to the horizon, and return whether the work was enough for that."""
        bins, pass_index = self._bins, 0
        self._place(starts, bins.band_of_matches[starts.matches], bins.bands)
        while self._waiting:
            if pass_index < len(bins.ends):
                self._log_weights[:] = -np.inf
                self.reached = int(bins.ends[pass_index - 1]) if pass_index else 0
            for band in range(bins.bands):
                for kind in KINDS:
                    if groups := self._waiting.pop((band, kind), None):
                        self._visit(pass_index, band, kind, Walkers.join(groups))
                    if self.work > self._plan.limit and self._waiting:
                        return False
            pass_index += 1
        return True

    def _place(self, walkers: Walkers, bands: Array, origin: int) -> None:
        """Put walkers that came from the band `origin` where they wait, or among the hits."""
        for band in np.unique(bands).tolist():
            group = walkers.take(np.flatnonzero(bands == band))
            if band == self._bins.bands:
                self.hits.append(group._replace(states=group.states[:, :0].copy()))
            else:
                self._waiting[band, CLIMBED if band > origin else STAYED].append(group)

    def _floor(self, pass_index: int, band: int, kind: int) -> int:
        """The highest band at which this bin's walkers have fallen, or -1."""
        if pass_index >= len(self._bins.ends) + _MOST_EXTRA_PASSES:
            return -1
        likelier = self._log_weights[:band].max(axis=1) >= self._log_weights[band, kind] + _LOG_FALL
        return int(np.flatnonzero(likelier).max(initial=-1))

    def _size(self, pass_index: int, band: int, kind: int) -> float:
        """The planned number of walkers, or fewer if the work that is left would not pay for the rest of the plan."""
        place = self._bins.epoch(pass_index), band, kind
        if pass_index < len(self._bins.ends) and self._work_ahead[place]:
            scale = (self._plan.aim - self.work) / self._work_ahead[place]
            self._scales[band, kind] = min(1, max(_LEAST_SCALE, scale))
        elif self.work > self._plan.aim:
            self._scales[band, kind] /= 2
        return max(1.0, float(self._plan.sizes[place] * self._scales[band, kind]))

    def _allowance(self, pass_index: int, band: int, kind: int) -> float:
        """The most work for one visit."""
        plan = self._plan
        left = max(plan.limit - self.work, 0)
        if not plan.works.any():
            return left
        planned = plan.works[self._bins.epoch(pass_index), band, kind]
        return float(min(left / 2, _LARGEST_OVERRUN * planned + _SPARE_SHARE * plan.aim))

    def _visit(self, pass_index: int, band: int, kind: int, walkers: Walkers) -> None:
        bins, size = self._bins, self._size(pass_index, band, kind)
        # The extra passes keep the last epoch's weights, so that their few walkers are not split up again.
        self._log_weights[band, kind] = max(self._log_weights[band, kind], log_sum(walkers.log_weights))
        log_wanted = self._log_weights[band, kind] - math.log(size) - walkers.log_favours()
        walkers = walkers.resample(log_wanted, self._random)
        if not walkers.size:
            return
        goal = bins.goal(band, self._floor(pass_index, band, kind))
        until, allowance = int(bins.ends[bins.epoch(pass_index)]), self._allowance(pass_index, band, kind)
        moved, work = self._advance(walkers, until, goal, allowance)
        bands = bins.band_of_matches[moved.matches]
        going = np.flatnonzero((moved.clocks < bins.steps) | (bands == bins.bands))
        self._place(moved.take(going), bands[going], band)
        log_weight = log_sum(walkers.log_weights)
        log_flows = log_sums(bands[going], moved.log_weights[going], bins.bands + 1)
        self.visits.append(Visit(pass_index, band, kind, log_weight, size, walkers.size, work, log_flows))
        self.work += work + VISIT_WORK

    def _advance(self, walkers: Walkers, until: int, goal: Array, allowance: float) -> tuple[Walkers, float]:
        """The walkers where they stop, and the work of that."""
        engine = self._engine
        runs = Runs.start(derive_key(self._seed, Purpose.STEPS, len(self.visits)), walkers.states)
        # With one history for all, the limit on work leaves each the same. The busiest errs towards fewer jumps.
        history = walkers.counts.max(axis=0)
        runs.clock[:], runs.counts[:] = walkers.clocks, history
        # The engine replays a wait from the latest move, which these new random numbers cannot do.
        runs.last_move[:] = walkers.clocks
        # A walker that uses up its share of the work pauses, and waits for the next pass.
        work_limit = engine.work(*history) + allowance / walkers.size
        engine.advance(runs, until, self._pool, rules=self._rules, goal=goal, work_limit=work_limit)
        counts = runs.counts - history
        handling = walkers.size * (_WALKER_WORK + _SLOT_WORK * runs.states.shape[1])
        self._pool.count(work=handling + VISIT_WORK)
        moved = walkers._replace(
            states=runs.states,
            clocks=runs.clock,
            counts=walkers.counts + counts,
            matches=runs.matches,
            tracked=runs.tracked,
        )
        return moved, handling + engine.work_of(counts)

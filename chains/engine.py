"""Running chains on a landscape: picks the precision and the energy, and cuts runs into chunks."""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from chains.compiled import Array, aligned_zeros
from chains.driver import CHAIN, HITS, LOADED, STALLED, STEPS, Job, Schedule, advance
from chains.jumps import NEVER
from chains.landscapes.base import Landscape
from chains.meter import RESTART
from chains.moves import BLOCK
from chains.pool import Pool
from chains.prices import CANNOT_JUMP, Method, Needs, step_prices
from chains.rules import Rules, make_rules
from chains.runs import JUMPS, PROPOSALS, RESETS, Log, Runs
from chains.steps import new_step
from chains.tempering import new_parking

FIRST_CHUNK, CHUNK = 3e5, 2e7
"""Work between looks at the counts and at Ctrl-C."""

_COLD_PROPOSAL, _LOOK_UP = 2.8, 12
"""Energies that only look a gain up all get one price for it here, so that they all jump alike."""
_TASKS_PER_WORKER = 8
_WORK_PER_THREAD = 2e6
_ALL_THREADS_BYTES = 2**32
_WINDOW_BYTES = 2**23


class Engine:
    """Chains with one rule on one landscape, at one inverse temperature or on a `schedule` of them.

    A step tries up to `radius` moves at once, or with `bath` resamples a member. `precise` asks
    for the widest couplings, and `fine` for energies tracked at the couplings' full precision.
    `auxiliary` is for chains whose clock nobody reads: they are fine, use boosted moves and never
    jump. Tests can force one `method`, which changes no result, or a `patience`, which changes no law.
    """

    free_bytes = math.inf
    """The memory that runs may take. Less of it means fewer threads and tables, and never another result."""

    def __init__(
        self, landscape: Landscape, beta: float | Sequence[float] | Array, glauber: bool, *,
        radius: int = 1, bath: bool = False, schedule: Schedule | None = None, precise: bool = False,
        fine: bool = False, auxiliary: bool = False, method: str | None = None, patience: int | None = None,
    ) -> None:  # fmt: skip
        self.landscape, self.betas = landscape, np.atleast_1d(beta).astype(float)
        self._glauber, self._auxiliary, self.schedule = glauber and not bath, auxiliary, schedule or Schedule()
        self.replicas, coldest = self.schedule.replicas, float(self.betas.max())
        self.dtype, self.scale, self._tie, self._slack = landscape.precision(np.inf if precise else coldest)
        self._units_per_energy = self.scale / landscape.unit
        self._needs = Needs(coldest, auxiliary or fine or bath or self.replicas > 1, radius, bath, method)
        self._methods = landscape.methods(self.dtype, self._needs)
        self._prices = np.array([step_prices(one, landscape.space, self._needs) for one in self._methods])
        proposal, jump = self._prices[self._prices[:, JUMPS].argmin(), [PROPOSALS, JUMPS]]
        # A patience that varies must be at least a block, or results would depend on where blocks end.
        self._patience = (
            (int(jump / (proposal if proposal > _LOOK_UP else _COLD_PROPOSAL)), BLOCK)
            if patience is None
            else (0, patience)
        )
        if auxiliary or jump >= CANNOT_JUMP or self.replicas > 1:
            self._patience = 0, NEVER
        self._current, self._regrets = 0, np.zeros(len(self._methods))
        self._no_log = Log.empty(landscape.space, np.zeros(0), 0)
        self._no_goal = np.full(len(landscape.by_matches), np.inf)

    @property
    def setup_work(self) -> float:
        """What must be spent on a new instance before the first step."""
        return self._methods[0].build_work + self.landscape.making_work

    @property
    def needed_bytes(self) -> int:
        """The memory that is still to be taken before the first step."""
        first = self._methods[0]
        return 0 if self.landscape.holds(first.name, self.dtype) else first.shared_bytes + first.thread_bytes

    @property
    def most_bytes(self) -> int:
        """The most memory that one thread on this instance can take."""
        return self.landscape.working_bytes + sum(one.shared_bytes + one.thread_bytes for one in self._methods)

    def work(self, proposals: float, accepted: float, jumps: float = 0, resets: float = 0) -> float:
        """The price of these counts, whichever energy ran them."""
        return float((self._prices @ (proposals, accepted, jumps, resets)).min())

    def work_of(self, counts: Array) -> float:
        """The price of these rows of `Runs.counts`."""
        proposals, accepted, jumps, resets = counts.sum(axis=0, dtype=float)
        return self.work(proposals, accepted, jumps, resets + len(counts))

    def energy_goal(self, energy: float) -> Array:
        """The goal of reaching this energy or lower, with room for every rounding error."""
        by_matches = self.landscape.by_matches
        floating = 8 * np.finfo(float).eps * (abs(energy) + np.abs(by_matches))
        goal: Array = (by_matches - energy - floating) * self._units_per_energy - self._slack
        return goal

    def rules(self, log_bias: Array | float = 0.0) -> Rules:
        """`log_bias` reweights each number of matches, at all rungs or at each; -inf forbids it."""
        landscape = self.landscape
        boost = (
            self._auxiliary * landscape.space.boost * landscape.space.shared(np.arange(len(landscape.by_matches)))[0]
        )
        energy = (landscape.by_matches - landscape.by_matches[0]) * self._units_per_energy
        with np.errstate(over="ignore"):
            betas = self.betas / self._units_per_energy
        return make_rules(self._glauber, betas, self._tie, energy, log_bias - boost)

    def advance(
        self, runs: Runs, until: int, pool: Pool, *,
        rules: Rules | None = None, log: Log | None = None, goal: Array | None = None, work_limit: float = math.inf,
    ) -> None:  # fmt: skip
        """Run every chain that has not stopped up to step `until`, or until its own work passes the limit.

        `goal` is -inf at the numbers of matches where a chain stops and inf elsewhere, or comes from
        `energy_goal`. A ladder stops after the turn in which a replica does, and has no limit on its work.
        """
        job = self._job(until, self._no_goal if goal is None else goal, work_limit)
        chosen, records = rules or self.rules(), log or self._no_log
        self._share(runs, until, pool, len(runs.clock), lambda span: self._run(runs, span, job, chosen, records, pool))

    def trace(self, runs: Runs, steps: Array, until: int, pool: Pool) -> tuple[Array, Array]:
        """Run new chains to `until`, and return the matches and exact energies of the coldest at these steps.

        States are kept only for a window of draws of a few chains at a time.
        """
        landscape, rules, replicas = self.landscape, self.rules(), self.replicas
        shape, coldest = (len(runs.clock) // replicas, len(steps)), slice(replicas - 1, None, replicas)
        matches, energies, state_bytes = (
            np.empty(shape, np.int32),
            np.empty(shape),
            (runs.states[0].nbytes + 32) * replicas,
        )
        window = RESTART * max(1, _WINDOW_BYTES // (RESTART * state_bytes))

        def run(span: range) -> None:
            for first in range(0, len(steps), window):
                log = Log.empty(landscape.space, steps[first : first + window], len(span), ["states"], span.start)
                end = until if first + window >= len(steps) else log.steps[-1]
                self._run(runs, span, self._job(end, self._no_goal, math.inf), rules, log, pool)
                block = slice(span.start // replicas, span.stop // replicas), slice(first, first + window)
                matches[block] = log.matches[coldest]
                values = landscape.values(np.ascontiguousarray(log.states[coldest]), pool.check)
                energies[block] = landscape.energy(matches[block], values)

        self._share(runs, until, pool, max(1, _WINDOW_BYTES // (state_bytes * len(steps))), run)
        return matches, energies

    def _job(self, until: int, goal: Array, work_limit: float) -> Job:
        space = self.landscape.space
        limit = float(work_limit) if self.replicas == 1 else math.inf
        return Job(
            0, int(until), goal, self.schedule, space.least_shared, space.most_shared, *self._patience, BLOCK,
            self._prices[0], self._prices, limit,
        )  # fmt: skip

    def _share(self, runs: Runs, until: int, pool: Pool, largest: int, run: Callable[[range], None]) -> None:
        """Share the ladders among threads, at most `largest` to a task."""
        chains, ladders = len(runs.clock), len(runs.clock) // self.replicas
        tasks, steps = -(-ladders // largest), float(until - runs.clock.min()) * chains
        if pool.workers > 1 and self.work(steps, steps / 2, 0, chains) > _WORK_PER_THREAD:
            tasks = max(tasks, min(ladders, _TASKS_PER_WORKER * pool.workers))
        spans = list(
            itertools.starmap(range, itertools.pairwise(np.arange(tasks + 1) * ladders // tasks * self.replicas))
        )
        for_threads = min(_ALL_THREADS_BYTES, self.free_bytes - sum(map(self._unbuilt_bytes, self._methods)))
        threads = int(for_threads // (1 + sum(one.thread_bytes for one in self._methods)))
        pool.map(run, spans, most=max(1, threads))

    def _unbuilt_bytes(self, method: Method) -> int:
        return 0 if self.landscape.holds(method.name, self.dtype) else method.shared_bytes

    def _run(self, runs: Runs, span: range, job: Job, rules: Rules, log: Log, pool: Pool) -> None:
        landscape = self.landscape
        move = landscape.space.new_move(self._auxiliary, 1 + self._needs.radius)
        step = new_step(landscape.space, self._needs.radius, self._needs.bath)
        cursor, tally = aligned_zeros(STEPS + 1, np.int64), aligned_zeros(RESETS + 1, np.int64)
        cursor[CHAIN], allowance, running = span.start, FIRST_CHUNK if len(self._methods) > 1 else CHUNK, None
        began = runs.clock[span.start : span.stop].copy()
        while cursor[CHAIN] < span.stop:
            pool.check()
            if running != self._current:
                running, cursor[LOADED] = self._current, False
                method, prices = self._methods[running], self._prices[running]
                energy = landscape.table(method, self.dtype, pool.check).scratch()
                block = 2 ** int(math.log2(np.clip(CHUNK / prices[:JUMPS].sum(), 1, BLOCK)))
                job = job._replace(last=span.stop, block=block, prices=prices)
                parking = new_parking(self.replicas, method.thread_bytes)
            tally[:], cursor[STALLED:] = 0, 0
            advance(move, energy, rules, step, runs, log, job, parking, cursor, tally, allowance)
            landscape.verify()
            pool.count(steps=int(cursor[STEPS]), hits=int(cursor[HITS]), work=self.work(*tally))
            if len(self._methods) > 1:
                self._reconsider(tally, bool(cursor[STALLED]))
            allowance = min(4 * allowance, CHUNK)
        landscape.verify_ends(runs, span.start + np.flatnonzero(runs.clock[span.start : span.stop] > began))

    def _reconsider(self, tally: Array, stalled: bool) -> None:
        """Switch to an energy once it would have saved more work than it takes to set up."""
        setup = [0 if self.landscape.holds(one.name, self.dtype) else one.build_work for one in self._methods]
        switch = setup + 2 * self._prices[:, RESETS] + FIRST_CHUNK / 3
        totals = self._prices @ tally
        self._regrets = np.maximum(0, self._regrets + totals[self._current] - totals)
        sizes = np.array([self._unbuilt_bytes(one) + one.thread_bytes for one in self._methods])
        self._regrets[sizes > self.free_bytes] = 0
        if stalled:
            self._current = int((switch + self._prices[:, JUMPS]).argmin())
            if sizes[self._current] > self.free_bytes:
                raise ValueError(
                    f"skipping a frozen chain's rejections would take {sizes[self._current] / 1e9:.3g} GB of memory, "
                    f"and {self.free_bytes / 1e9:.3g} GB is available"
                )
        elif (self._regrets > switch).any():
            self._current = int((self._regrets - switch).argmax())
        else:
            return
        self._regrets = np.zeros(len(self._methods))

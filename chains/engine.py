"""Running chains on a landscape: picks the precision and the energy, and cuts runs into chunks."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from chains.compiled import Array, aligned_zeros
from chains.driver import CHAIN, HITS, LOADED, STALLED, STEPS, Job, advance
from chains.jumps import NEVER, new_workspace
from chains.landscape import Landscape
from chains.meter import RESTART
from chains.methods import CANNOT_JUMP, methods, terms_bytes
from chains.moves import BLOCK
from chains.pool import Pool
from chains.rules import Rules, make_rules
from chains.runs import JUMPS, RESETS, Log, Runs

FIRST_CHUNK, CHUNK = 3e5, 2e7
"""Work between looks at the counts and at Ctrl-C."""

_COLD_PROPOSAL = 2.8
_TASKS_PER_WORKER = 8
_WORK_PER_THREAD = 2e6
_ALL_THREADS_BYTES = 2**32
_WINDOW_BYTES = 2**23


class Engine:
    """Chains with one rule on one landscape, at one inverse temperature or at a ladder of them.

    `precise` asks for the widest couplings, and `fine` for energies tracked at the couplings' full
    precision. `auxiliary` is for chains whose clock nobody reads: they are fine, use boosted moves
    and never jump. Tests can force one `method`, which changes no result, or a `patience`, which
    changes no law.
    """

    def __init__(
        self, landscape: Landscape, beta: float | Sequence[float] | Array, glauber: bool, *,
        precise: bool = False, fine: bool = False,
        auxiliary: bool = False, method: str | None = None, patience: int | None = None,
    ) -> None:  # fmt: skip
        tensor = landscape.tensor
        self.landscape, self.betas, self._glauber, self._auxiliary = (
            landscape,
            np.atleast_1d(beta).astype(float),
            glauber,
            auxiliary,
        )
        self.dtype: Any = tensor.narrowest(np.inf if precise else float(self.betas.max()) * landscape.unit)
        self.scale = tensor.scale(self.dtype)
        self._units_per_energy = self.scale / landscape.unit
        self._methods = methods(tensor, self.dtype, self.betas[-1] * landscape.unit, auxiliary or fine, method)
        self._prices = np.array([one.prices for one in self._methods])
        jump = self._prices[:, JUMPS].min()
        # A patience that varies must be at least a block, or results would depend on where blocks end.
        self._patience = (int(jump / _COLD_PROPOSAL), BLOCK) if patience is None else (0, patience)
        if auxiliary or jump >= CANNOT_JUMP:
            self._patience = 0, NEVER
        self._current, self._regrets = 0, np.zeros(len(self._methods))
        self._no_log = Log.empty(landscape.space, np.zeros(0), 0)
        self._no_goal = np.full(len(landscape.by_matches), np.inf)

    @property
    def setup_work(self) -> float:
        """What must be spent on a new instance before the first step."""
        return self._methods[0].build_work

    @property
    def needed_bytes(self) -> int:
        """The memory that is still to be taken before the first step."""
        first = self._methods[0]
        return 0 if self.landscape.holds(first.name, self.dtype) else first.shared_bytes + first.thread_bytes

    @property
    def most_bytes(self) -> int:
        """The most memory that one thread on this instance can take."""
        return terms_bytes(self.landscape.tensor) + sum(one.shared_bytes + one.thread_bytes for one in self._methods)

    def work(self, proposals: float, accepted: float, jumps: float = 0, resets: float = 0) -> float:
        """The price of these counts, whichever energy ran them."""
        return float((self._prices @ (proposals, accepted, jumps, resets)).min())

    def work_of(self, counts: Array) -> float:
        """The price of these rows of `Runs.counts`."""
        return self.work(*counts.sum(axis=0, dtype=float), resets=len(counts))  # type: ignore[misc]

    def energy_goal(self, energy: float) -> Array:
        """The goal of reaching this energy or lower, with room for every rounding error."""
        tensor, by_matches = self.landscape.tensor, self.landscape.by_matches
        floating = 8 * np.finfo(float).eps * (abs(energy) + np.abs(by_matches))
        slack = tensor.tie(self.dtype) * np.sqrt(tensor.state_terms)
        goal: Array = (by_matches - energy - floating) * self._units_per_energy - slack
        return goal

    def rules(self, log_bias: Array | float = 0.0) -> Rules:
        """`log_bias` reweights each number of matches, at all rungs or at each; -inf forbids it."""
        landscape = self.landscape
        boost = self._auxiliary * landscape.space.boost * np.arange(len(landscape.by_matches))
        energy = (landscape.by_matches - landscape.by_matches[0]) * self._units_per_energy
        with np.errstate(over="ignore"):
            betas = self.betas / self._units_per_energy
        return make_rules(self._glauber, betas, landscape.tensor.tie(self.dtype), energy, log_bias - boost)

    def advance(
        self, runs: Runs, until: int, pool: Pool, *,
        rules: Rules | None = None, log: Log | None = None, goal: Array | None = None, work_limit: float = math.inf,
    ) -> None:  # fmt: skip
        """Run every chain that has not stopped up to step `until`, or until its own work passes the limit.

        `goal` is -inf at the numbers of matches where a chain stops and inf elsewhere, or comes from
        `energy_goal`.
        """
        job = self._job(until, self._no_goal if goal is None else goal, work_limit)
        chosen, records = rules or self.rules(), log or self._no_log
        self._share(runs, until, pool, len(runs.clock), lambda span: self._run(runs, span, job, chosen, records, pool))

    def trace(self, runs: Runs, steps: Array, until: int, pool: Pool) -> tuple[Array, Array]:
        """Run new chains to `until`, and return their matches and exact energies at these steps.

        States are kept only for a window of draws of a few chains at a time.
        """
        landscape, rules, shape = self.landscape, self.rules(), (len(runs.clock), len(steps))
        matches, energies, state_bytes = np.empty(shape, np.int32), np.empty(shape), runs.states[0].nbytes + 32
        window = RESTART * max(1, _WINDOW_BYTES // (RESTART * state_bytes))

        def run(span: range) -> None:
            for first in range(0, len(steps), window):
                log = Log.empty(landscape.space, steps[first : first + window], len(span), ["states"], span.start)
                end = until if first + window >= len(steps) else log.steps[-1]
                self._run(runs, span, self._job(end, self._no_goal, math.inf), rules, log, pool)
                block = slice(span.start, span.stop), slice(first, first + window)
                matches[block] = log.matches
                energies[block] = landscape.energy(log.matches, landscape.polynomial(log.states, pool.check))

        self._share(runs, until, pool, max(1, _WINDOW_BYTES // (state_bytes * len(steps))), run)
        return matches, energies

    def _job(self, until: int, goal: Array, work_limit: float) -> Job:
        space = self.landscape.space
        least = 0 if space.spins else max(0, 2 * space.slots - space.n)
        return Job(0, int(until), goal, least, *self._patience, BLOCK, self._prices[0], self._prices, float(work_limit))

    def _share(self, runs: Runs, until: int, pool: Pool, largest: int, run: Callable[[range], None]) -> None:
        """Share the chains among threads, at most `largest` to a task."""
        chains = len(runs.clock)
        tasks, steps = -(-chains // largest), float(until - runs.clock.min()) * chains
        if pool.workers > 1 and self.work(steps, steps / 2, 0, chains) > _WORK_PER_THREAD:
            tasks = max(tasks, min(chains, _TASKS_PER_WORKER * pool.workers))
        spans = [range(chains * task // tasks, chains * (task + 1) // tasks) for task in range(tasks)]
        pool.map(run, spans, most=max(1, _ALL_THREADS_BYTES // (1 + sum(one.thread_bytes for one in self._methods))))

    def _run(self, runs: Runs, span: range, job: Job, rules: Rules, log: Log, pool: Pool) -> None:
        landscape = self.landscape
        move, work = landscape.space.new_move(self._auxiliary), new_workspace(landscape.space)
        cursor, tally = aligned_zeros(STEPS + 1, np.int64), aligned_zeros(RESETS + 1, np.int64)
        cursor[CHAIN], allowance, running = span.start, FIRST_CHUNK if len(self._methods) > 1 else CHUNK, None
        while cursor[CHAIN] < span.stop:
            pool.check()
            if running != self._current:
                running, cursor[LOADED] = self._current, False
                method = self._methods[running]
                energy = landscape.table(method.name, self.dtype, method.build, pool.check).scratch()
                block = 2 ** int(math.log2(np.clip(CHUNK / method.prices[:JUMPS].sum(), 1, BLOCK)))
                job = job._replace(last=span.stop, block=block, prices=method.prices)
            tally[:], cursor[STALLED:] = 0, 0
            advance(move, energy, rules, work, runs, log, job, cursor, tally, allowance)
            pool.count(steps=int(cursor[STEPS]), hits=int(cursor[HITS]), work=self.work(*tally))
            if len(self._methods) > 1:
                self._reconsider(tally, bool(cursor[STALLED]))
            allowance = min(4 * allowance, CHUNK)

    def _reconsider(self, tally: Array, stalled: bool) -> None:
        """Switch to an energy once it would have saved more work than it takes to set up."""
        setup = [0 if self.landscape.holds(one.name, self.dtype) else one.build_work for one in self._methods]
        switch = setup + 2 * self._prices[:, RESETS] + FIRST_CHUNK / 3
        totals = self._prices @ tally
        self._regrets = np.maximum(0, self._regrets + totals[self._current] - totals)
        if stalled:
            self._current = int((switch + self._prices[:, JUMPS]).argmin())
        elif (self._regrets > switch).any():
            self._current = int((self._regrets - switch).argmax())
        else:
            return
        self._regrets = np.zeros(len(self._methods))

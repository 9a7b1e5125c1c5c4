"""Running chains on a landscape: picks the precision and the energy, and cuts runs into chunks."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from chains import costs
from chains.compiled import Array, aligned_zeros
from chains.driver import CHAIN, HITS, LOADED, PROPOSALS, READINGS, RESETS, Job, Log, Runs, advance
from chains.landscape import Landscape
from chains.moves import BLOCK
from chains.pool import Pool
from chains.rules import make_rule

Method = Literal["fields", "sums"]

FIRST_CHUNK, CHUNK = 1e5, 2e7
"""Work between looks at the counts and at Ctrl-C."""

_OPTIONAL_FIELDS_BYTES = 2**29
_TASKS_PER_WORKER = 8
_WORK_PER_THREAD = 1e6


class Engine:
    """Chains with one rule and temperature on one landscape.

    `precise` asks for the widest couplings, and `method` forces an energy. Only `precise` can
    change a result.
    """

    def __init__(
        self, landscape: Landscape, beta: float, glauber: bool, *, precise: bool = False, method: Method | None = None
    ) -> None:
        tensor = landscape.tensor
        self.landscape, self.beta, self.glauber = landscape, beta, glauber
        self.dtype: Any = tensor.narrowest(np.inf if precise else beta * landscape.unit)
        self.scale = tensor.scale(self.dtype)
        self._units_per_energy = self.scale / landscape.unit
        self._costs: dict[Method, Array] = {}
        stored = costs.fields_bytes(tensor, self.dtype)
        if not landscape.space.spins and method != "fields":
            self._costs["sums"] = costs.sums_costs(tensor)
        if not self._costs or (method is None and stored <= _OPTIONAL_FIELDS_BYTES):
            self._costs["fields"] = costs.fields_costs(tensor, self.dtype)
        self._method: Method = next(iter(self._costs))
        self._regret = 0.0

    @property
    def setup_work(self) -> float:
        """What must be spent on a new instance before the first step."""
        return 0.0 if "sums" in self._costs else costs.build_cost(self.landscape.tensor, self.dtype)

    @property
    def most_bytes(self) -> int:
        """The most memory that running this instance can take."""
        tensor = self.landscape.tensor
        return costs.terms_bytes(tensor) + ("fields" in self._costs) * costs.fields_bytes(tensor, self.dtype)

    def work(self, proposals: float, accepted: float, resets: float = 0) -> float:
        """The price of these counts, whichever energy ran them."""
        return min(float(prices @ (proposals, accepted, resets, 0)) for prices in self._costs.values())

    def work_of(self, runs: Runs) -> float:
        return self.work(runs.clock.sum(dtype=float), runs.accepted.sum(dtype=float), len(runs.clock))

    def new_log(self, steps: Array, chains: int, keep: Iterable[str] = ()) -> Log:
        """A log of the matches, and of whichever of "tracked", "exact" and "states" are kept."""
        space = self.landscape.space
        tracked, exact, states = (chains * (name in keep) for name in ("tracked", "exact", "states"))
        return Log(
            np.array(steps, np.int64),
            np.full((chains, len(steps)), -1, np.int32),
            np.zeros((tracked, len(steps))),
            np.zeros((exact, len(steps))),
            np.zeros((states, len(steps), space.slots), np.int8 if space.spins else np.int32),
        )

    def energy_goal(self, energy: float) -> Array:
        """The goal of reaching this energy or lower, with room for every rounding error."""
        tensor, by_matches = self.landscape.tensor, self.landscape.by_matches
        floating = 8 * np.finfo(float).eps * (abs(energy) + np.abs(by_matches))
        slack = tensor.tie(self.dtype) * np.sqrt(tensor.state_terms)
        goal: Array = (by_matches - energy - floating) * self._units_per_energy - slack
        return goal

    def advance(
        self, runs: Runs, until: int, pool: Pool, *,
        log: Log | None = None, goal: Array | None = None, log_bias: Array | None = None,
    ) -> None:  # fmt: skip
        """Run every chain that has not stopped up to step `until`.

        `goal` is -inf at the numbers of matches where a chain stops and inf elsewhere, or comes from
        `energy_goal`. `log_bias` reweights each number of matches; -inf forbids it.
        """
        levels, chains = len(self.landscape.by_matches), len(runs.clock)
        records = log or self.new_log(np.zeros(0), 0)
        goals = np.full(levels, np.inf) if goal is None else goal
        bias = np.zeros(levels) if log_bias is None else log_bias
        steps = float((until - runs.clock[~runs.stopped]).sum(dtype=float))
        worth_threads = pool.workers > 1 and self.work(steps, steps / 2, chains) > _WORK_PER_THREAD
        edges = np.linspace(0, chains, min(chains, _TASKS_PER_WORKER * pool.workers) + 1 if worth_threads else 2)
        pool.map(
            lambda span: self._run(runs, int(span[0]), int(span[1]), until, pool, records, goals, bias),
            pairwise(edges),
        )

    def _run(
        self, runs: Runs, first: int, last: int, until: int, pool: Pool, log: Log, goal: Array, bias: Array
    ) -> None:
        landscape = self.landscape
        move = landscape.space.new_move()
        meter = landscape.new_meter() if len(log.exact) else landscape.idle_meter
        by_matches = landscape.by_matches
        rule = make_rule(
            self.glauber,
            self.beta / self._units_per_energy,
            landscape.tensor.tie(self.dtype),
            (by_matches - by_matches[0]) * self._units_per_energy,
            bias,
        )
        cursor, tally = aligned_zeros(4, np.int64), aligned_zeros(HITS + 1, np.int64)
        cursor[CHAIN], allowance, method = first, FIRST_CHUNK, None
        while cursor[CHAIN] < last:
            pool.check()
            if method != self._method:
                method, cursor[LOADED] = self._method, False
                shared = landscape.sums(self.dtype) if method == "sums" else landscape.fields(self.dtype, pool.check)
                energy, prices = shared.scratch(), self._costs[method]
                block = int(np.clip(CHUNK / prices[:RESETS].sum(), 1, BLOCK))
                job = Job(last, int(until), goal, block, prices)
            tally[:] = 0
            advance(move, energy, rule, meter, runs, log, job, cursor, tally, allowance)
            pool.count(steps=int(tally[PROPOSALS]), hits=int(tally[HITS]), work=self.work(*tally[:READINGS]))
            self._reconsider(tally[:HITS])
            allowance = min(4 * allowance, CHUNK)

    def _reconsider(self, tally: Array) -> None:
        """Switch to the energy that would have run these counts faster, once storing it has paid."""
        if len(self._costs) == 1:
            return
        saving = float((self._costs["sums"] - self._costs["fields"]) @ tally)
        self._regret = max(0.0, self._regret + (saving if self._method == "sums" else -saving))
        switch = 2 * self._costs["fields"][RESETS] + FIRST_CHUNK
        if self._method == "sums" and not self.landscape.has_fields(self.dtype):
            switch += costs.build_cost(self.landscape.tensor, self.dtype)
        if self._regret > switch:
            self._method, self._regret = "fields" if self._method == "sums" else "sums", 0.0

"""The result of `exact` on one instance."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from chains.enumeration import Enumeration
from mcmc_barriers import arguments
from mcmc_barriers.measure import streaming
from mcmc_barriers.measure.exact import absorption, distribution, spectrum
from mcmc_barriers.measure.exact.answers import Answer, answer_rows, remember
from mcmc_barriers.measure.exact.transitions import MOST_MOVES, MOST_MOVES_FOR_FLOWS, Transitions, degree, require_moves
from mcmc_barriers.measure.progress import working
from mcmc_barriers.measure.scatter import chain_uniforms
from mcmc_barriers.measure.starts import MOST_CHAINS, Starter, StartLike
from mcmc_barriers.measure.subjects import ByLevel
from mcmc_barriers.memory import require_memory
from mcmc_barriers.models.dynamics import Chain
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.models.levels import log_sum, log_sums
from mcmc_barriers.models.proposals import log_cut_flows
from mcmc_barriers.results import text
from mcmc_barriers.results.records import Array, Record, array
from mcmc_barriers.theory.bound import require_times

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Sums(Record):
    log_partition: float
    mean_energy: float
    log_probs: Array = array("level")
    lowest_energies: Array = array("level")


@dataclass(frozen=True, eq=False)
class Stored(Record):
    """One array of observed data."""

    shape: tuple[int, ...]
    values: Array = array("entry")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Exact(ByLevel):
    """Exact quantities of one instance and chain, each computed when it is first asked for.

    An answer that cannot be certified, or a size past the limits, raises ValueError.
    """

    chain: Chain
    workers: int | None = None
    progress: bool | None = None
    data: tuple[Stored, ...] | None = field(default=None, repr=False)
    """Observed data, so that a loaded result can answer new questions."""
    signal: Array | None = array("site", default=None)
    sums: Sums | None = None
    answers: tuple[Answer, ...] = ()
    """The mean times and the gap that have been asked for."""

    @cached_property
    def instance(self) -> Instance:
        model = self.subject.model
        if self.data is None:
            return model.draw(self.subject.instance_seeds[0], null=not self.subject.has_signal)
        arrays = tuple(one.values.reshape(one.shape) for one in self.data)
        return model.observe(arrays[0] if len(arrays) == 1 else arrays, self.signal)

    @cached_property
    def _states(self) -> Enumeration:
        return streaming.require_enumerable(self.instance)

    def _working(self) -> Any:
        return working("enumerating", self.workers, self.progress, lambda pool: pool.steps / self._states.count)

    def complete(self) -> None:
        if self.chain.beta <= arguments.MOST_FINITE_BETA:
            self._sums()

    def _sums(self) -> Sums:
        if self.sums is None:
            self.chain.require_finite("for the Gibbs measure")
            with self._working() as pool:
                log_masses, means, lowest = streaming.block_masses(self._states, self.chain.beta, pool)
            levels, log_partition = self.subject.model.levels, log_sum(log_masses)
            by_matches = np.logaddexp.reduce(log_masses, axis=0) - log_partition
            weights = np.exp(log_masses - log_partition)
            least = np.full(len(levels), np.inf)
            np.minimum.at(least, levels.of_matches, lowest.min(axis=0))
            sums = Sums(
                log_partition,
                float(np.average(means, weights=weights)),
                log_sums(levels.of_matches, by_matches, len(levels)),
                least,
            )
            object.__setattr__(self, "sums", sums)
        assert self.sums
        return self.sums

    @property
    def log_partition(self) -> float:
        """log Σ exp(-beta H(x)) over all states, x and -x both."""
        return self._sums().log_partition

    @property
    def mean_energy(self) -> float:
        return self._sums().mean_energy

    @property
    def log_probs(self) -> Array:
        """log ν of each level."""
        self._levels("log_probs")
        return self._sums().log_probs

    @property
    def lowest_energies(self) -> Array:
        """The least energy at each level."""
        self._levels("lowest_energies")
        return self._sums().lowest_energies

    def _require_moves(self, limit: int, purpose: str) -> None:
        require_moves(self._states.count, degree(self._states, self.subject.model, self.chain), limit, purpose)

    @cached_property
    def _transitions(self) -> Transitions:
        return Transitions(self._states, self.subject.model, self.chain)

    def _matrix(self, purpose: str) -> Transitions:
        self._require_moves(MOST_MOVES, purpose)
        return self._transitions

    @cached_property
    def log_pair_flows(self) -> Array:
        """The log of the stationary flow, in one step, from each level (row) to those 1, 2, ... above it (columns)."""
        self._levels("a flow")
        self.chain.require_finite("for stationary flows")
        self._require_moves(MOST_MOVES_FOR_FLOWS, "flows")
        return self._transitions.log_pair_flows()

    @property
    def log_flows(self) -> Array:
        """The log of the stationary flow, in one step, up across each cut between levels."""
        return log_cut_flows(self.log_pair_flows)

    @property
    def log_conductance(self) -> Array:
        """For each cut between levels, the log of its flow over the mass of its lighter side."""
        flows, below = self.log_flows, np.logaddexp.accumulate(self.log_probs)[:-1]
        return np.asarray(flows - np.minimum(below, np.logaddexp.accumulate(self.log_probs[::-1])[-2::-1]))

    @property
    def conductance(self) -> Array:
        return np.exp(self.log_conductance)

    @cached_property
    def spectral_gap(self) -> float:
        """1 - λ₂ of the chain on states, with x and -x apart."""
        self.chain.require_finite("for the spectral gap")
        gap = spectrum.spectral_gap(self._matrix("the spectral gap"))
        remember(self, "spectral gap", gap)
        return gap

    def _dense(self, indices: Array) -> Array:
        require_memory(9 * len(indices) * self.subject.model.n, f"{len(indices):,} states")
        return self.subject.model.expand(self._states.states(indices))

    @property
    def states(self) -> Array:
        """Every state, in the order that `committor` uses."""
        self._require_moves(MOST_MOVES, "listing the states")
        return self._dense(np.arange(self._states.count))

    def draw(self, size: int, seed: int | None = None) -> Array:
        """Independent states from the Gibbs measure, one a row."""
        size, seed, model = (
            arguments.whole("size", size, 1, MOST_CHAINS),
            arguments.seed_or_fresh(seed),
            self.subject.model,
        )
        self.chain.require_finite("for the Gibbs measure")
        require_memory(size * (40 + 17 * model.n), f"{size:,} states")
        uniforms = np.column_stack([chain_uniforms(size, seed, use) for use in (0, 1)])
        with self._working() as pool:
            classes, wanted = np.zeros(self._states.space.match_count, int), np.zeros(size, int)
            return model.expand(
                streaming.exact_draws(self._states, self.chain.beta, classes, wanted, uniforms, pool)[0]
            )

    @cached_property
    def _solved(self) -> dict[bytes, Array]:
        return {}

    def _passage(
        self, target: float | None, energy: float | None, start: StartLike
    ) -> tuple[Array, Array, Callable[[], Array]]:
        """The states short of the target, the law of the start, and a way to get mean times."""
        starter = Starter(start, self.instance, self.chain)
        first, energy = starter.goal(self.instance, target, energy)
        chain = self._matrix("hitting times")
        free = chain.levels < first if energy is None else chain.energies > energy + chain.tie
        if free.all():
            raise ValueError(f"target_energy is below the lowest energy, {chain.energies.min():.12g}")
        if (states := starter.fixed_states(self.instance)) is not None:
            law = np.bincount(self._states.indices(states), minlength=len(free)) / len(states)
        else:
            inside = (chain.levels >= starter.levels[0]) & (chain.levels <= starter.levels[-1])
            log_law = np.where(inside, chain.log_gibbs if starter.gibbs else 0.0, -np.inf)
            law = np.exp(log_law - log_sum(log_law))

        def mean_times() -> Array:
            if (key := np.packbits(free).tobytes()) not in self._solved:
                self._solved[key] = absorption.solve(chain, free, np.zeros(len(free)), 1.0)
            return self._solved[key]

        return free, law, mean_times

    def mean_hitting_time(
        self, target: float | None = None, start: StartLike = "uniform", *, target_energy: float | None = None
    ) -> float:
        """E τ, to eight digits."""
        _, law, mean_times = self._passage(target, target_energy, start)
        mean, levels = float(law @ mean_times()), self.subject.model.levels
        goal = f"energy {target_energy:.10g}" if target is None else levels.describe(levels.first_reaching(target))
        remember(self, f"mean time from {Starter(start, self.instance, self.chain).description} to {goal}", mean)
        return mean

    def hitting_cdf(
        self,
        t: ArrayLike,
        target: float | None = None,
        start: StartLike = "uniform",
        *,
        target_energy: float | None = None,
    ) -> Any:
        """Pr(τ ≤ t): a float for a number, an array for an array."""
        if not ((times := require_times(t)) <= 1e100).all():
            raise ValueError("t must be at most 1e100")
        free, law, mean_times = self._passage(target, target_energy, start)
        distinct, places = np.unique(np.floor(times), return_inverse=True)
        values = np.ones(len(distinct))
        if free.any() and len(distinct):
            values = np.minimum(
                distribution.hitting_cdf(self._transitions, free, law, list(map(int, distinct)), mean_times), 1
            )
        return values[places].reshape(times.shape) if times.ndim else float(values[0])

    def committor(self, well: float, target: float) -> Array:
        """For each of `states`, the chance of reaching the target before the overlap is at most `well`."""
        inside, first = self._levels("the committor").passage(well, target)
        chain = self._matrix("the committor")
        return absorption.solve(
            chain, (chain.levels > inside[-1]) & (chain.levels < first), 1.0 * (chain.levels >= first), 0.0
        )

    def _derived(self) -> dict[str, Any]:
        return {"levels": self.levels, "overlaps": self.overlaps} if self.subject.has_signal else {}

    def __str__(self) -> str:
        title = f"Exact results for {self.chain} on {self.subject}"
        rows = [("states", f"{self._states.count:,}"), *answer_rows(self.answers)]
        if self.chain.beta > arguments.MOST_FINITE_BETA:
            return text.sections(title, text.table(rows))
        rows += [("log partition", f"{self.log_partition:.10g}"), ("mean energy", f"{self.mean_energy:.10g}")]
        return text.sections(
            title, text.table(rows), text.by_level(self, {"log ν": self.log_probs}) if self.subject.has_signal else ""
        )

    def plot(self) -> "Figure":
        from mcmc_barriers.figures import layouts, panels

        model, beta = self.subject.model, self.chain.beta
        return layouts.grid(
            f"{self.chain} on {self.subject}",
            lambda axes: panels.profile(axes, model, beta, self.log_probs, None, "exact"),
        )

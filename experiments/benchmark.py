"""Time mcmc-barriers beside the alternatives, and against its other targets.

Peers that are not installed are left out; `pip install ".[benchmark]"` adds them.
"""

import os
import re
from pathlib import Path

# One thread for everyone, the linear algebra included.
os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"))

import click
from benchmarks import other_rates, proposal_rates, scale_targets, solver_targets

PAGE = Path(__file__).parents[1] / "docs" / "speed.md"
OTHER_TARGETS = (
    scale_targets.frozen,
    scale_targets.million_sites,
    scale_targets.drivers_and_rules,
    scale_targets.many_chains,
    scale_targets.threads,
    scale_targets.start_up,
    solver_targets.enumeration,
    solver_targets.mean_times,
    solver_targets.profiles,
    solver_targets.rare_events,
    solver_targets.temperature_scan,
    scale_targets.sweeps,
)


def markdown(rows: proposal_rates.Table) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]])


@click.command(help=__doc__)
@click.option("--quick", is_flag=True, help="Only check that the benchmark runs; the times mean little.")
@click.option("--rates-only", is_flag=True, help="Skip the targets that are not rates of proposals.")
@click.option("--write", is_flag=True, help="Put the tables into docs/speed.md.")
def main(quick: bool, rates_only: bool, write: bool) -> None:
    proposal_rates.check_laws(300 if quick else 2000)
    print(
        f"Every sampler has the Gibbs law. Times are ns a proposal, after {proposal_rates.BURN_IN:,} steps of burn-in."
    )
    rows = proposal_rates.workloads()
    rates, targets = proposal_rates.rates_table(*((0.01, 1, rows[:1]) if quick else (0.6, 7, rows)))
    if not quick:
        other_rates.check_laws(2000)
    others = other_rates.rates_table(
        *((0.01, 1, other_rates.WORKLOADS[2:3]) if quick else (0.4, 5, other_rates.WORKLOADS))
    )
    for measure in () if quick or rates_only else OTHER_TARGETS:
        for row in measure():
            print(*row, sep=" | ", flush=True)
            targets.append(row)
    tables = f"{markdown(rates)}\n\n{markdown(others)}\n\n{markdown([['Measure', 'Target', 'Measured'], *targets])}"
    print(f"\n{tables}")
    if write:
        page = PAGE.read_text(encoding="utf-8")
        PAGE.write_text(
            re.sub(r"(?s)(?<=<!-- tables -->\n).*(?=<!-- end -->)", lambda _: tables + "\n", page), encoding="utf-8"
        )


if __name__ == "__main__":
    main()

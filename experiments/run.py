"""Run the experiments that are named, or all of them, and save their figures."""

import importlib
import time
from pathlib import Path

import click
import matplotlib.pyplot as plt

NAMES = "tightness", "fp_onset", "temperature", "thresholds", "potentials", "lifting", "regression", "clique"


@click.command(help=f"{__doc__} They are {', '.join(NAMES)}.")
@click.argument("names", nargs=-1, type=click.Choice(NAMES), metavar="[NAME]...")
@click.option("--quick", is_flag=True, help="Small sizes, which only show that it runs.")
@click.option("--out", default="out/experiments", show_default=True, type=Path, help="The folder for all output.")
def main(names: tuple[str, ...], quick: bool, out: Path) -> None:
    plt.switch_backend("agg")
    out.mkdir(parents=True, exist_ok=True)
    for name in names or NAMES:
        began = time.perf_counter()
        figure = importlib.import_module(f"studies.{name}").run(quick, out / name)
        figure.savefig(out / f"{name}.png", dpi=130)
        plt.close(figure)
        print(f"Saved {out / name}.png after {time.perf_counter() - began:.0f} s\n", flush=True)


if __name__ == "__main__":
    main()

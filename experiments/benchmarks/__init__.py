"""The parts of the benchmark, which `experiments/benchmark.py` runs."""

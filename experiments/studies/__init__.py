"""One experiment to a file. Each has `run(quick, folder)`, which prints its numbers and returns its figure."""

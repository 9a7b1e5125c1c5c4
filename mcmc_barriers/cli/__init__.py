"""The `mcmc-barriers` command: a thin layer over the public names."""

"""The compiled engine of mcmc-barriers. Users import `mcmc_barriers` instead."""

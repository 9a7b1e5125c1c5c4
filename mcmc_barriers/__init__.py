"""Hitting times of local Markov chains on planted problems, beside free-energy-barrier bounds."""

import lazy_loader

from mcmc_barriers.engine_import import secure_the_engine

secure_the_engine()

# The public names are listed in __init__.pyi. Each is imported on first use, to keep start-up short.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

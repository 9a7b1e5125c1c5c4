"""Priors, models, their instances, and the chains that run on them."""

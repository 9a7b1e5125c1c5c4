"""Pr(τ ≤ t) far below what direct runs see, by splitting the runs that climb and thinning those that fall."""

"""Exact answers for instances whose states can be listed."""

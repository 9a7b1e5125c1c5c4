"""Resumable grids of measurements."""

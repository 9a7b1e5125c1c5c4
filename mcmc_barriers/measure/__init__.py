"""Measurements: starts, traces and hitting times, on one instance or over many."""

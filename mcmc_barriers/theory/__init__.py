"""Overlap laws, hardness criteria and bounds: formulas only, with no sampling."""

"""Rasters, grids, outlines and true measures. Nothing here knows a model."""

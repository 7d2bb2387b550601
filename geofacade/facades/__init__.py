"""Thermograms of walls: their files, their anomalies, and their place on the wall and on the map."""

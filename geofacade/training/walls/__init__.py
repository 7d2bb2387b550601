"""Simulated facades: heat conduction through a wall, its defects, and implants of them in real frames."""

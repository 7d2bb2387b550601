"""Overlapping frames of a wall as one face-on picture."""

"""Simulated damage, and harmless things that look like it, painted into real roofs."""

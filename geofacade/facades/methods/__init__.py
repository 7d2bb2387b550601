"""The ways to mark anomalies on one tile of a thermogram: our own, and each paper's."""

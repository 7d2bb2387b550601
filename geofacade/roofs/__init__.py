"""From a model's findings, or a user's footprints, to buildings."""

"""Networks' losses, chips, simulators and recipes: the only home of training code."""

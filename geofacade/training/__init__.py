"""Labels, simulators, losses and the trainer. Training needs the torch extra."""

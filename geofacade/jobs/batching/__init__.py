"""The parts of `batch`: its three kinds of input, what is already done, and who does the rest."""

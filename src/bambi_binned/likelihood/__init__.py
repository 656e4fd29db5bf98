"""The probability of the answers: kernels, merged rows, and the PyMC distribution."""

"""The samplers under comparison. Each module has `sample(case, seeds)`, which returns its runs."""

"""The sampling design: weights, clusters and strata, and the sampling error that they imply."""

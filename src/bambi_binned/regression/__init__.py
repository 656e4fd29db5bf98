"""What the predictors do: coefficients, shares of variance, curves, slopes and adjusted gaps."""

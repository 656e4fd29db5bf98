"""From a fit's draws to statistics of the hidden quantity.

Every estimate goes the same way, which `estimand` shows:

1. `target` holds the call's keywords. With `groups`, `respondents` and `standard` they give the
   `population`: rows, their weights, and replicates of those weights.
2. `fit` holds the draws for those rows. They include the `departures` of real groups from the
   formula, and a learned axis's `interpolation` inside the bins and beyond them. Overdispersed
   counts also have their `own_rates`.
3. `tabulation` gives each group's masses on a `grid`, as a `histogram`. Its values may then move
   to meet `published_means`.
4. `statistics` read the histogram, and `summary`, `contrasts` and `shares` make tables of them.

`imputation` draws single respondents' values from the same masses, and `observed` tabulates the
answers alone.
"""

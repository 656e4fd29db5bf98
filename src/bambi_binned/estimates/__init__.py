"""From a fit's draws to statistics of the hidden quantity.

Start at `estimand`, which takes every estimate through the same four steps:

1. Who is described. `target` holds the call's keywords, and `fitted` the draws for its rows.
   `groups` and `respondents` find the people and their weights, which `exposure` and `standard`
   adjust, and `cells` merges those who are alike.
2. Each group's `distribution` under each draw. `planning` chooses a `description`, which is a way
   to work it out, from `population` or `sample`. The result is one of these:
   - A `mixture` of `components`, exact up to `quadrature`, for a named family.
   - A `count_mixture`, for counts.
   - A `histogram`, for everything else. `tabulation` gives the masses on a `grid`, `departures`
     lets groups differ in shape, and `tabulated` finishes it, `moving` its values to meet any
     `published_means`. A learned axis is first completed by `interpolation`.
3. `statistics` are functions of such a distribution. `statistic_names` reads the user's choice,
   and `totals` gives what a sum needs beside the mean.
4. `summary`, `contrasts`, `shares` and `curves` (of the density and distribution function) turn
   their draws into tables, with `intervals` and `ranks`.

Apart from these, `imputation` draws `hidden_values` for single respondents, and `observed`
tabulates the answers alone.
"""

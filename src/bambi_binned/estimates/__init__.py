"""From a fit's draws to statistics of the hidden quantity.

Every estimate takes the same four steps, and `estimand` runs them:

1. `respondents` and `cells` find who is described, and merge those who are alike.
2. `population` or `sample` gives each group's distribution under each draw. It is a `Mixture`
   where that has a closed form, a `CountMixture` for counts, and otherwise a `Histogram`.
3. `statistics` are functions of such a `GroupDistribution`.
4. `summary`, `contrasts` and `curves` turn their draws into tables.
"""

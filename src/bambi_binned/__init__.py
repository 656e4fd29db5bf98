"""Hierarchical and mixture models of binned answers and suppressed counts, for Bambi."""

import gc

# Imports leave no garbage, and one search through Bambi's objects takes as long as all of ours.
_was_collecting = gc.isenabled()
gc.disable()
try:
    from bambi_binned.checks.calibration import sbc
    from bambi_binned.checks.comparison import compare
    from bambi_binned.checks.cross_validation import loo
    from bambi_binned.checks.latent_choice import sensitivity
    from bambi_binned.checks.predictive import ppc
    from bambi_binned.checks.prior_choice import prior_sensitivity
    from bambi_binned.checks.wrong_family import misspecification
    from bambi_binned.estimates.contrasts import contrast
    from bambi_binned.estimates.imputation import impute, membership
    from bambi_binned.estimates.summary import statistic_draws, summarize
    from bambi_binned.families.binned import Binned, BinnedMixture
    from bambi_binned.families.suppressed import Suppressed
    from bambi_binned.host import hooks
    from bambi_binned.host.shared_scale import SharedScalePrior
    from bambi_binned.latent import Latent, Parameter, Shape
    from bambi_binned.likelihood.probability import log_probability
    from bambi_binned.plots.calibration import plot_sbc
    from bambi_binned.plots.distribution import plot_cdf, plot_density
    from bambi_binned.plots.groups import plot_groups
    from bambi_binned.plots.predictive import plot_ppc
    from bambi_binned.plots.sensitivity import plot_sensitivity
    from bambi_binned.sampling import ConvergenceWarning, fit
    from bambi_binned.scales import Bins
finally:
    if _was_collecting:
        gc.enable()

__all__ = [
    "Binned",
    "BinnedMixture",
    "Bins",
    "ConvergenceWarning",
    "Latent",
    "Parameter",
    "Shape",
    "SharedScalePrior",
    "Suppressed",
    "compare",
    "contrast",
    "fit",
    "impute",
    "log_probability",
    "loo",
    "membership",
    "misspecification",
    "plot_cdf",
    "plot_density",
    "plot_groups",
    "plot_ppc",
    "plot_sbc",
    "plot_sensitivity",
    "ppc",
    "prior_sensitivity",
    "sbc",
    "sensitivity",
    "statistic_draws",
    "summarize",
]

hooks.install()

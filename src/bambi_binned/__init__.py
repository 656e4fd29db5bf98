"""Hierarchical and mixture models of binned answers and suppressed counts, for Bambi."""

from bambi_binned.api.checks import compare, loo, ppc, prior_sensitivity
from bambi_binned.api.coefficients import coefficients
from bambi_binned.api.fitting import fit
from bambi_binned.api.imputed import fit_imputed
from bambi_binned.api.predictors import curve, slopes
from bambi_binned.api.refits import misspecification, sbc, sensitivity
from bambi_binned.api.respondents import impute, membership
from bambi_binned.api.shares import lorenz, ungroup
from bambi_binned.api.summaries import contrast, statistic_draws, summarize
from bambi_binned.families.binned import Binned, BinnedMixture
from bambi_binned.families.suppressed import Suppressed
from bambi_binned.host import hooks
from bambi_binned.host.priors import SharedScalePrior
from bambi_binned.latent import Latent, LogDensity, Parameter, Shape, Tail
from bambi_binned.likelihood.probability import log_probability
from bambi_binned.plots.calibration import plot_sbc
from bambi_binned.plots.curves import plot_curve, plot_lorenz
from bambi_binned.plots.distribution import plot_cdf, plot_density
from bambi_binned.plots.groups import plot_groups
from bambi_binned.plots.predictive import plot_ppc
from bambi_binned.plots.sensitivity import plot_sensitivity
from bambi_binned.sampling import ConvergenceWarning
from bambi_binned.scales import Bins
from bambi_binned.spec.replicates import Replicates

__all__ = [
    "Binned",
    "BinnedMixture",
    "Bins",
    "ConvergenceWarning",
    "Latent",
    "LogDensity",
    "Parameter",
    "Replicates",
    "Shape",
    "SharedScalePrior",
    "Suppressed",
    "Tail",
    "coefficients",
    "compare",
    "contrast",
    "curve",
    "fit",
    "fit_imputed",
    "impute",
    "log_probability",
    "loo",
    "lorenz",
    "membership",
    "misspecification",
    "plot_cdf",
    "plot_curve",
    "plot_density",
    "plot_groups",
    "plot_lorenz",
    "plot_ppc",
    "plot_sbc",
    "plot_sensitivity",
    "ppc",
    "prior_sensitivity",
    "sbc",
    "sensitivity",
    "slopes",
    "statistic_draws",
    "summarize",
    "ungroup",
]

hooks.install()

"""Hierarchical and mixture models of binned answers and suppressed counts, for Bambi."""

from bambi_binned.checks.predictive import ppc
from bambi_binned.families.binned import Binned, BinnedMixture
from bambi_binned.families.suppressed import Suppressed
from bambi_binned.host import hooks
from bambi_binned.host.shared_scale import SharedScalePrior
from bambi_binned.latent import Latent, Parameter, Shape
from bambi_binned.likelihood.probability import log_probability
from bambi_binned.sampling import fit
from bambi_binned.scales import Bins

__all__ = [
    "Binned",
    "BinnedMixture",
    "Bins",
    "Latent",
    "Parameter",
    "Shape",
    "SharedScalePrior",
    "Suppressed",
    "fit",
    "log_probability",
    "ppc",
]

hooks.install()

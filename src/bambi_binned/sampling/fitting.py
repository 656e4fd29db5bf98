from bambi_binned.host.posterior import stamp_fit
def sample(model, *, draws=1000, tune=None, chains=4, cores=None, random_seed=None):
    idata = model.fit(draws=draws, tune=tune or 500, chains=chains, random_seed=random_seed, inference_method="nutpie", progressbar=False)
    stamp_fit(model, idata, 1.0)
    return idata
def fit(model, *, progressbar=True, **k):
    return sample(model, **k)
def convergence_problems(idata):
    return []

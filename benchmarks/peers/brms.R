# Write brms's own Stan program and data for a table of merged rows.
# Usage, in a folder that holds table.csv: Rscript brms.R TERMS CENTRE SPREAD flexible|lognormal|mixture

suppressPackageStartupMessages(library(brms))

# brms depends on no JSON package.
json <- function(x) {
  if (is.matrix(x)) x <- apply(x, 1, function(row) json(as.array(row)))
  if (is.array(x) || length(x) > 1) sprintf("[%s]", toString(x)) else toString(x)
}

arguments <- commandArgs(trailingOnly = TRUE)
centre <- as.numeric(arguments[2])
spread <- as.numeric(arguments[3])

table <- within(read.csv("table.csv"), {
  cens <- ifelse(lower == 0, "left", ifelse(is.infinite(upper), "right", "interval"))
  y <- ifelse(cens == "left", upper, lower)
  y2 <- ifelse(cens == "interval", upper, y)
})
formula <- as.formula(paste("y | cens(cens, y2) + weights(n) ~", arguments[1]))

location <- sprintf("normal(%f, %f)", centre, spread)
if (arguments[4] == "flexible") {
  family <- cumulative("probit")
  # Without an intercept for disc, which the thresholds could not be told from.
  formula <- bf(as.formula(paste("option | weights(n) ~", arguments[1]))) +
    lf(as.formula(paste("disc ~ 0 +", arguments[1])), cmc = FALSE)
  priors <- set_prior("normal(0, 1)", c("b", "sd")) +
    set_prior("normal(0, 0.3)", c("b", "sd"), dpar = "disc")
} else if (arguments[4] == "mixture") {
  family <- mixture(lognormal, lognormal, order = "mu")
  # These keep a component from emptying or from collapsing inside one bin.
  priors <- set_prior(location, "Intercept", dpar = c("mu1", "mu2")) +
    set_prior(sprintf("lognormal(%f, 0.5)", log(spread / 2)), c("sigma1", "sigma2")) +
    set_prior("dirichlet(2, 2)", "theta")
} else {
  family <- lognormal()
  priors <- set_prior(location, "Intercept") +
    set_prior(sprintf("normal(0, %f)", spread), c("b", "sd", "sigma"))
}

writeLines(stancode(formula, table, family = family, prior = priors), "model.stan")
data <- standata(formula, table, family = family, prior = priors)
fields <- sprintf('"%s": %s', names(data), vapply(data, json, ""))
writeLines(sprintf("{%s}", toString(fields)), "data.json")

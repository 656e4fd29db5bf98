"""From a fit to answers in the user's units: statistics, contrasts and imputation."""

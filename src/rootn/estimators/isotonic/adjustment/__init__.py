"""Isotonic regression with linear covariates: y = f(x) + Zb.

Least squares gives a biased b when Z follows x, since f can absorb trends in one direction only. So
`estimators` finds three linear estimators of each coefficient: one that compares neighbouring rows,
which is reported, and two whose bias has a known sign for every monotone f, which give its limits.
`pivot` carries those into the limits of f, and `fit` is the result.
"""

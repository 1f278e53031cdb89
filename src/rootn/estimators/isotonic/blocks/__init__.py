"""Block limits: confidence limits from the means of sets that the order puts above or below.

Any set of an element's successors has a true mean of at least the element's own value, so an upper
confidence limit for that mean is one for the element. Bonferroni's inequality over a few sets,
chosen without looking at the responses, is valid at every sample size. Lower limits mirror this.

A *ladder* (`boxes`, `cones`, `balls`) sums statistics over ever larger sets. A *pivot* turns such
sums into a limit. `limits` shares out the error and takes the tightest. Chains have two better ways
to share it, `sparse` and `joint`, and `choice` says which applies.
"""

"""A posterior over the weights of a weighted mean, and over how people choose.

A person who pays attention takes each option with the probability softmax(-sharpness * relative
distance - position effect * log place). In a share of choices, the lapse rate, they choose at
random instead. Without lapses, one wrong answer would rule out the true weights. Picks have their
own sharpness and lapse rate, as they are made with less care than answers.

The weights have a Dirichlet prior. Its concentration is inferred, so learning is faster when only a
few weights matter. Its mean lies between the starting weights and equal weights, at a point (the
novelty) that is inferred too. So weights far from the start can still be learned.
"""

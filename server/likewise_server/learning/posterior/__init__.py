"""A posterior over the weights of a weighted mean, and over how people choose.

Someone who attends takes each option with the chance
softmax(-sharpness * relative distance - position effect * log place). In a share of choices, the
lapse rate, they choose by chance instead; without that, one wrong answer would rule out the truth.
Picks have a sharpness and a lapse rate of their own, as they are made with less care than answers.

The weights have a Dirichlet prior. Its concentration is inferred, so that a few weights that matter
are found sooner than many. So is how far its mean lies from the starting weights towards equal
ones, so that a taste that is nothing like the start can be learned.
"""

"""The posterior as particles that take in one choice after another.

This is Chopin's iterated batch importance sampling: reweight by each choice, and once the weight
lies on too few particles, resample and spread them by Metropolis moves.
"""

from dataclasses import dataclass, replace

import numpy as np

from likewise_server.kernels.arrays import Bools, Floats, Ints
from likewise_server.learning.posterior.choices import Choices
from likewise_server.learning.posterior.likelihood import (
    CONCENTRATION,
    LAPSE,
    NOVELTY,
    PICK_LAPSE,
    PICK_SHARPNESS,
    POSITION_EFFECT,
    SHARPNESS,
    chances_of,
)
from likewise_server.learning.posterior.moves import Guide, move
from likewise_server.learning.posterior.prior import Prior
from likewise_server.learning.training_set import ANSWER, PICK, SAME, TrainingSet

_ROUNDS = 7
_ODDS_OF_PICKS = 0.5  # The prior odds that picks are not random. For answers, the prior odds are 1.
_TRAITS = {ANSWER: [SHARPNESS, LAPSE], PICK: [PICK_SHARPNESS, PICK_LAPSE, POSITION_EFFECT]}


@dataclass(frozen=True)
class Posterior:
    prior: Prior
    choices: Choices
    weights: Floats  # [particle, measure], of any sum
    traits: Floats  # [particle, trait]
    importance: Floats  # [particle], summing to 1
    predicted: Floats  # [choice]: the probability predicted for the choice before it was seen
    moved_at: int = 0  # the number of choices at the last moves

    @classmethod
    def before(cls, training_set: TrainingSet, size: int) -> "Posterior":
        """Returns the prior as `size` particles, before any of the training set's feedback."""
        prior = Prior.around(training_set.starting_weights, training_set.constraints)
        weights, traits = prior.sample(size, training_set.constraints)
        nothing = Choices.of(training_set.only(slice(0)))
        return cls(prior, nothing, weights, traits, np.full(size, 1 / size), np.zeros(0))

    @property
    def shares(self) -> Floats:
        """Each particle's weights, summing to 1."""
        return self.weights / self.weights.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]

    @property
    def log_bayes_factor(self) -> float:
        """The log of how much likelier the choices are under some weights than at random."""
        by_chance = self.choices.by_chance.astype(float)
        if (same := self.choices.kinds == SAME).any():
            # Discount a "same" that the starting weights predict too, since a person who answers
            # without thought might also give it.
            at_start = chances_of(self.choices, self.prior.start[None], self.traits[:1])[1][0, same]
            by_chance[same] = np.sqrt(np.maximum(at_start * (1 - at_start), 1 / 8))
        return float(np.log(self.predicted / by_chance).sum())

    @property
    def evidence(self) -> float:
        """The probability that the choices follow some weights, and are not random."""
        if not len(self.predicted):
            return 0.0
        log_prior_odds = np.log(_ODDS_OF_PICKS) * (self.choices.kinds == PICK).mean()
        return float(1 + np.tanh((log_prior_odds + self.log_bayes_factor) / 2)) / 2

    def held_out(self, choices: Choices, is_known: Bools) -> Floats:
        """Returns each choice's probability without lapses.

        A choice that `is_known` was learned from, so its own effect on the particles' importance is
        divided out first.
        """
        attending, overall = chances_of(choices, self.weights, self.traits)
        importance = self.importance[:, None] / np.where(is_known, overall, 1)
        return (importance * attending).sum(axis=0) / importance.sum(axis=0)  # type: ignore[no-any-return]

    def after(self, choices: Choices) -> "Posterior":
        """Returns the posterior given `choices`, which must start with the choices already seen."""
        posterior = self
        while (known := len(posterior.predicted)) < len(choices.ends):
            # Move the particles at intervals even if their importance stays even. It also stays
            # even when every particle fits badly, and then they must keep searching.
            due = posterior.moved_at + 4 + posterior.moved_at // 4
            next_ones = choices.part(known, min(due, known + 8 + known // 16))
            _, chances = chances_of(next_ones, posterior.weights, posterior.traits)
            importance, predicted, is_degenerate = posterior.importance, [], False
            for own in chances.T:
                predicted.append((importance * own).sum())
                importance = importance * own / predicted[-1]
                if is_degenerate := 1 / (importance**2).sum() < len(importance) / 2:
                    break
            so_far = np.append(posterior.predicted, predicted)
            posterior = replace(posterior, importance=importance, predicted=so_far)
            if is_degenerate or len(so_far) == due:
                posterior = replace(posterior, choices=choices.part(0, len(so_far))).moved()
        return replace(posterior, choices=choices)

    def moved(self, turn: int = 0) -> "Posterior":
        """Resamples the particles by their importance, then moves each."""
        size, count = len(self.weights), len(self.predicted)
        random = np.random.default_rng([count, turn])
        parents = _drawn(self.importance, size, random.random())
        weights, traits = self.weights[parents], self.traits[parents]
        informed = [t for kind, own in _TRAITS.items() if kind in self.choices.kinds for t in own]
        for trait in {*_TRAITS[ANSWER], *_TRAITS[PICK]} - {*informed}:
            traits[:, trait] = random.uniform(
                self.prior.lowest[trait], self.prior.highest[trait], size
            )
        crowd = weights / weights.sum(axis=1, keepdims=True)
        measures = _drawn(self._proposal_shares(crowd), 8 * weights.shape[1], 0.5)
        moving = np.array([CONCENTRATION, *informed, CONCENTRATION, NOVELTY])
        guide = Guide(crowd, measures, np.bincount(measures) / len(measures), moving, _ROUNDS)
        move(weights, traits, self.prior, self.choices, guide, int(random.integers(2**31)))
        importance = np.full(size, 1 / size)
        return replace(self, weights=weights, traits=traits, importance=importance, moved_at=count)

    def spread(self, rounds: int) -> "Posterior":
        """Pools the particles of several rounds of moves into one larger, unweighted sample."""
        each = [self.moved(1)]
        while len(each) < rounds:
            each.append(each[-1].moved(len(each) + 1))
        weights, traits = np.vstack([p.weights for p in each]), np.vstack([p.traits for p in each])
        importance = np.full(len(weights), 1 / len(weights))
        return replace(self, weights=weights, traits=traits, importance=importance)

    def _proposal_shares(self, crowd: Floats) -> Floats:
        """Returns the probability with which the moves propose each measure.

        A third is spread evenly, a third goes to the measures that the particles use, and a third
        goes to the measures that would correct the comparisons that the particles get wrong.
        """
        differences = self.choices.differences
        margins = crowd[:: len(crowd) // 32].astype(np.float32) @ differences
        wrong = (margins <= 0).mean(axis=0, dtype=np.float32)
        scores = differences @ wrong / np.sqrt(differences**2 @ wrong**2 + 1e-30)
        correcting = np.exp(2 * (scores - scores.max()))
        used = np.sqrt(crowd.mean(axis=0))
        return (1 / len(used) + used / used.sum() + correcting / correcting.sum()) / 3  # type: ignore[no-any-return]


def _drawn(shares: Floats, count: int, offset: float) -> Ints:
    """Draws `count` indexes by systematic sampling, each in proportion to its share."""
    edges = np.cumsum(shares)
    return np.searchsorted(edges, (np.arange(count) + offset) / count * edges[-1])  # type: ignore[no-any-return]

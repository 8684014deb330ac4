"""Learners, question choice and evaluation: arrays in, model out. Importing one registers it."""

from likewise_server.learning import auto, bayes, bed, machines, monotone, perceptron

__all__ = ["auto", "bayes", "bed", "machines", "monotone", "perceptron"]

"""Learners, question choice and evaluation: arrays in, model out. Importing one registers it."""

from likewise_server.learning import bayes, perceptron

__all__ = ["bayes", "perceptron"]

"""Whole-graph classification: folds, baselines, the network, explanations and saved models."""

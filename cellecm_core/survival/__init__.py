"""Outcomes, Kaplan-Meier statistics, HiGINE and its baselines."""

"""Kaplan-Meier curves, HiGINE and its baselines."""

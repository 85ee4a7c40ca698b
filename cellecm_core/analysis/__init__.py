"""Analyses of Cell-ECM graphs: niches, interactions and tuning."""

"""The search for the graph that best predicts cell types."""

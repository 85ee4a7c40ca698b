"""The graph network that tells conditions apart, and its explanations."""

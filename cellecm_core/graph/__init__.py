"""ECM patches, ECM clusters, edges and the graph type."""

"""From a network's structure to programs: plan, graph, and instructions."""

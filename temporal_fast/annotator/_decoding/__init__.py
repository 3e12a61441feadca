"""From the network's scores to trees, events, times and links."""

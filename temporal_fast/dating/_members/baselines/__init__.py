"""The daters without a network. Unlike the networks, they hold their features in memory."""

"""What the models share in building, training and running their networks."""

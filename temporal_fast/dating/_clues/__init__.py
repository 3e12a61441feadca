"""What an item says that fixes or bounds its year, found by rule and weighed against the model."""

"""The names of the status models, apart from their code so that help needs no torch."""

JOINT, NORMAL, ENRICHED, CNN, LINEAR = MODELS = ("joint", "normal", "enriched", "cnn", "linear")
THESIS_MODELS = (CNN, NORMAL, ENRICHED)

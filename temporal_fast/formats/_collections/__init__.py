"""Many documents at once: lazy views, and splits that keep groups whole."""

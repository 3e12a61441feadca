"""Year profiles net of source: counts by class, over those that the sources predict."""

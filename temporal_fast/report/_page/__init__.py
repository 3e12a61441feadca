"""The page that explains a date."""

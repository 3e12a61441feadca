"""The member that reads years and weekdays."""

"""Rules on tags and trees, which `EventStatus` and `Timeline` share."""

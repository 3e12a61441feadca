"""The dated events of many documents, merged and sorted."""

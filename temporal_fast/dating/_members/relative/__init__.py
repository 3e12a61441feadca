"""AC-GCN and OE-GCN for a mixed archive. No weight of theirs belongs to a particular year."""

"""Drawing lessons, capsules, groups and patterns from records, by selecting their own sentences."""

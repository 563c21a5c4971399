"""Recall: embedding, indexes, ranking, bundles and receipts."""

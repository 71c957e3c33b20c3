"""Turns a folder into WebDataset shards."""

"""Finds, lists and indexes the data behind URLs, by the rules that local data follows."""

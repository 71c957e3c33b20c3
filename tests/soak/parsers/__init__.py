"""Seeded mutations of the inputs of the parsers that libFuzzer cannot reach."""

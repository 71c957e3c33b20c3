"""Transforms: effect."""

__all__: list[str] = []

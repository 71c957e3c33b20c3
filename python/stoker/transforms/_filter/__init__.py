"""Transforms: filter."""

__all__: list[str] = []

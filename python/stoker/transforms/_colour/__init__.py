"""Transforms: colour."""

__all__: list[str] = []

"""The video suite's data and loaders."""

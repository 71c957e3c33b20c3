"""The scenarios of `make soak`. No file here is named so that pytest would collect it."""

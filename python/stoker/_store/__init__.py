"""The store: a Zarr group with an array for each field. docs/store-format.md has the format."""

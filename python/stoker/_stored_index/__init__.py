"""The index that users store beside their shards. docs/stored-index.md describes it."""

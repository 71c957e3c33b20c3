"""`stream=True`: shards are read in segments, cut into whole samples, and shuffled in windows."""

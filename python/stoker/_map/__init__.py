"""`Loader(map=)`: a callable that workers give each sample before its pictures are decoded."""

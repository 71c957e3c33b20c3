"""What `stoker.ray` is made of. Only that module imports it, as it needs Ray and pyarrow."""

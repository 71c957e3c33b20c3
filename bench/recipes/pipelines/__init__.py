"""One module a library. Each has `build(cell) -> Pipeline`, and only a child imports it."""

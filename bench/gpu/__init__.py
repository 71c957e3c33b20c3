"""The measurements of the gpu suite, each of which runs in a process of its own."""

"""Batches on a GPU. torch is imported only when one is asked for."""

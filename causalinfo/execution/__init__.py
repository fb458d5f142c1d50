"""Threads, clusters, devices and checkpoints."""

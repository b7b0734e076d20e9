"""Shared memory: `data/memory.db`, which every process opens directly."""

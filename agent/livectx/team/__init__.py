"""Replicating the memory through a log in etcd."""

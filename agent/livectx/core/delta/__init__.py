"""Telling a session how its rules have changed. Pure.

A delta is made in this order:

1. `delta.py` decides which files are sent whole.
2. `passage_changes.py` takes out the blocks that the session need not be told about.
3. `relocations.py` finds the sections that have moved.
4. `similarity.py` guesses which new block is the new wording of which old one.
5. `change_pieces.py` turns all that into pieces of text. Each says which blocks it brings and which it removes, so the
   ledger is right however many of them fit into one answer.
"""

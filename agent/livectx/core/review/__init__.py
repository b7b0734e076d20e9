"""Review: which changes to rules wait for the user, and what stays in force meanwhile.

It compares files, and not the rules made from them, since a branch can also remove a rule by changing an import, a link
or a setting. It is one step of a scan, and never calls the scanner:

1. The scanner reads the files as they are.
2. `review.py` decides on each file that differs from its text in force, and gives each held one a *stand-in*: the
   earlier text, which a scan reads in its place.
3. If there are stand-ins, the scanner builds the rule set in force from them. A file that only a stand-in imports is
   decided on as it is met. The first rule set is kept beside this one, since it is what clients load by themselves.

`repository.py` gathers what git knows, and the rest of a decision does no I/O. If git is slow, only that change waits:
the rule set names the file as `undecided`, and a session keeps whatever it has of it.
"""

"""Parts of what `livectx status` and `livectx show` report."""


def is_current(box):
    return box.status()["sessions"][0]["current"]


def shown(box, *arguments):
    """The rules that `livectx show` lists, by their origin, and its problems."""
    report = box.json("show", *arguments)
    return {rule["origin"]: rule for rule in report["rules"]}, "\n".join(report["problems"])

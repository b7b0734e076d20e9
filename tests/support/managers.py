def hide_service_managers(box):
    """A temporary HOME does not keep `install` from the service manager of whoever runs the tests."""
    for manager in ("systemctl", "launchctl"):
        box.write(box.root / "bin" / manager, "#!/bin/sh\nexit 1\n").chmod(0o755)
    box.env["PATH"] = f"{box.root}/bin:{box.env['PATH']}"

"""A file system that has stopped answering: a FUSE mount that nobody serves, in a mount namespace of its own."""

import os
import subprocess

from driver import can_isolate
from support import needs


class Namespace:
    """Whatever is started with `wrapper` sees the mounts. The test itself does not, so it cannot get stuck."""

    def __init__(self, folder):
        (can_isolate() and os.access("/dev/fuse", os.W_OK)) or needs.lacking("no FUSE mount can be made")
        command = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", "echo && exec cat"]
        self._holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._holder.stdout.readline()
        enter = ["nsenter", "-t", str(self._holder.pid), "--user", "--mount", "--preserve-credentials"]
        self.wrapper, self._servers = [*enter, f"--wdns={folder}"], {}

    def block(self, folder):
        """From now on, every call on a path in that folder waits."""
        mount = 'mount -i -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0 stuck "$0"'
        script = f"exec 3<>/dev/fuse && {mount} && echo && exec cat"
        server = subprocess.Popen([*self.wrapper, "sh", "-c", script, folder], stdin=-1, stdout=-1)
        self._servers[folder] = server
        server.stdout.readline() or needs.lacking("no FUSE mount can be made")

    def release(self, folder):
        """The folder is as it was before, and the calls that waited fail."""
        subprocess.run([*self.wrapper, "umount", "--lazy", "--no-canonicalize", "-i", folder], check=True)
        self._servers.pop(folder).communicate()

    def close(self):
        for process in (*self._servers.values(), self._holder):
            process.communicate()

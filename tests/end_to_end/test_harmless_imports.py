import subprocess
import sys


def test_a_daemon_starts_without_the_libraries_that_few_requests_need():
    code = "import sys, livectx.cli, livectx.daemon.server; print(*{'fastapi', 'httpx', 'mcp'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"

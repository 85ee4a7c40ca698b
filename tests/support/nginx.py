"""A real nginx in front of a lab server, configured as docs/lab-server.md says."""

import re
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

import pytest

from tests.support.dashboard import ROOT, free_port

PASSWORD = "test"


@contextmanager
def login_proxy(folder, upstream, secret, users):
    """Yields its address. Each of `users` logs in with `PASSWORD`."""
    if not (program := shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")):
        pytest.skip("no nginx on PATH")
    folder.mkdir(parents=True)
    (folder / "users").write_text("".join(f"{user}:{{PLAIN}}{PASSWORD}\n" for user in users))
    (folder / "secret.conf").write_text(f"proxy_set_header X-CellECM-Secret {secret};")
    location = re.search(r"```nginx\n(.*?)```", (ROOT / "docs/lab-server.md").read_text(), re.S)[1]
    for documented, own in {
        "http://127.0.0.1:8501": upstream,
        "/etc/nginx/cellecm.htpasswd": folder / "users",
        "/etc/nginx/cellecm-secret.conf": folder / "secret.conf",
    }.items():
        assert documented in location
        location = location.replace(documented, str(own))
    port, kinds = free_port(), ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; error_log {folder}/log; events {{}}"
        f"http {{ access_log off; {temporary} server {{ listen 127.0.0.1:{port}; {location} }} }}"
    )
    proxy = subprocess.Popen([program, "-e", folder / "log", "-c", folder / "nginx.conf"])
    try:
        while True:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            assert proxy.poll() is None, (folder / "log").read_text()
            time.sleep(0.02)
        yield f"http://127.0.0.1:{port}"
    finally:
        proxy.kill()
        proxy.wait()

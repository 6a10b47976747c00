"""What several test modules use."""

import os
import shutil
import subprocess
import sys
import textwrap

import pytest

# Property tests multiply their number of cases by this.
SOAK = int(os.environ.get("LANCE_GO_SOAK") or 1)


def stored_bytes(path):
    return sum(file.stat().st_size for file in (path / "data").rglob("*.*"))


def run_python(script, *arguments, env=None, wrapper=(), timeout=120):
    """Run a script in a new interpreter, check that it exits cleanly, and return its output."""
    done = subprocess.run(
        [*wrapper, sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)],
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert done.returncode == 0, f"exit status {done.returncode}\n{done.stdout}{done.stderr}"
    return done.stdout.strip()


# No library may look for credentials or a cloud's metadata, or report its use.
OFFLINE = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ENDPOINT_URL": "http://127.0.0.1:9",
    "AWS_ACCESS_KEY_ID": "unused",
    "AWS_SECRET_ACCESS_KEY": "unused",
    "GCE_METADATA_HOST": "127.0.0.1:9",
    "DO_NOT_TRACK": "1",
    "HF_DATASETS_OFFLINE": "1",
    "HF_HUB_OFFLINE": "1",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Use loopback, and probe for no other address.
    "RAY_USAGE_STATS_ENABLED": "0",
}


def only_loopback():
    """A `wrapper` that leaves its command no network but loopback. Without one, the test is skipped."""
    for flags in ("-n", "-rn") if shutil.which("unshare") else ():
        wrapper = ["unshare", flags, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        if subprocess.run([*wrapper, "true"], capture_output=True).returncode == 0:
            return wrapper
    pytest.skip("this system cannot make a network namespace")

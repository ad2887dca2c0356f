"""What the system says of processes. A small machine has no `ps`."""

import psutil


def is_running(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def children(pid, *, recursive=False):
    return sorted(child.pid for child in psutil.Process(pid).children(recursive))


def ending_in(words):
    """The processes whose command line ends in that text."""
    return [
        each.pid for each in psutil.process_iter(["cmdline"]) if " ".join(each.info["cmdline"] or ()).endswith(words)
    ]

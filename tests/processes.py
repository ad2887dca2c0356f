"""What the system says of processes. A small machine has no `ps`."""

import psutil


def is_running(pid):
    """A process is a zombie once its first thread has ended, while another may still hold its files open."""
    try:
        process = psutil.Process(int(pid))
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    except psutil.NoSuchProcess:
        return False


def children(pid, *, recursive=False):
    return sorted(child.pid for child in psutil.Process(pid).children(recursive))


def ending_in(words):
    """The processes whose command line ends in that text."""
    return [
        each.pid for each in psutil.process_iter(["cmdline"]) if " ".join(each.info["cmdline"] or ()).endswith(words)
    ]

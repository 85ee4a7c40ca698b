"""How much memory this process may use, which on a cluster is far less than the machine has."""

from contextlib import suppress
from pathlib import Path

OUT_OF_MEMORY = (
    "This needs more memory than CellECM may use here. Choose a larger P_size or fewer ROIs, "
    "or use a computer or a cluster job with more memory."
)


def memory_bytes() -> int:
    """The least of the machine's memory, `ulimit` and the limits of Linux's control groups."""
    import psutil

    limits = [psutil.virtual_memory().total]
    with suppress(ImportError):  # Windows.
        import resource

        limits += [resource.getrlimit(one)[0] for one in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            group = Path(line.rpartition(":/")[2])
            for place in (group, *group.parents):
                for file in (f"{place}/memory.max", f"memory/{place}/memory.limit_in_bytes"):
                    with suppress(OSError, ValueError):
                        limits.append(int(Path("/sys/fs/cgroup", file).read_text()))
    return min(limit for limit in limits if limit > 0)

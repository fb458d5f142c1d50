"""The refusal of work that cannot fit in memory."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from causalinfo.data.errors import DataError

_TOO_SMALL_TO_CHECK = 2**26
_MEMBERSHIPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def require_memory(n_bytes: float, purpose: str, remedy: str) -> None:
    """Call before allocating anything that grows faster than the data."""
    if n_bytes > _TOO_SMALL_TO_CHECK and n_bytes > (tightest := min(_allowances()))[0]:
        raise DataError(
            f"{purpose} would need about {n_bytes / 1e9:,.1f} GB of memory, and {tightest[1]} "
            f"{tightest[0] / 1e9:,.1f} GB. {remedy}"
        )


def _allowances() -> Iterator[tuple[int, str]]:
    """The bytes that each limit allows, and the words for it."""
    import psutil

    yield psutil.virtual_memory().total, "this machine has"
    if not psutil.LINUX:
        return
    process = psutil.Process()
    used = process.memory_info()
    for limit, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
        if (most := process.rlimit(limit)[0]) != psutil.RLIM_INFINITY:
            yield most - taken, "the process's limit (ulimit) leaves"
    for file in _cgroup_limit_files():
        with suppress(OSError, ValueError):  # absent, or "max"
            yield int(file.read_text()) - used.rss, "the container's or job's limit (cgroup) leaves"


def _cgroup_limit_files() -> Iterator[Path]:
    """For both versions of cgroups. Schedulers such as Slurm set the limit on an ancestor of the process's group."""
    with suppress(OSError):
        for line in _MEMBERSHIPS.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if name := {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controllers):
                own = PurePosixPath(group.lstrip("/"))
                yield from (_CGROUPS / controllers / folder / name for folder in (own, *own.parents))

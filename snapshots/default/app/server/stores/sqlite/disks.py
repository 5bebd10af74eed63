"""Whether the default file would be on a disk that goes away, with every session on it."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...core.errors import StartupError
from ...core.loopback import is_loopback
from ...core.settings import Settings

MOUNTS = Path("/proc/self/mountinfo")
# Set by Cloud Run, Foundry, Lambda and Heroku.
PASSING_DISKS = ("K_SERVICE", "FOUNDRY_AGENT_SESSION_ID", "AWS_LAMBDA_FUNCTION_NAME", "DYNO")
CLUSTERS = ("KUBERNETES_SERVICE_HOST", "ECS_CONTAINER_METADATA_URI_V4")
# As containerd and Kubernetes name what goes with a pod. Docker's unnamed volume is not among
# them: it outlasts its container unless someone asks for its removal.
SCRATCH = re.compile(r"/volumes/[0-9a-f]{64}$|/kubernetes\.io~empty-dir/")
OTHER_STORE = "run `copier update --data store=postgres`"


class Mount(NamedTuple):
    point: Path
    source: str
    """The folder that is mounted, within its own file system."""
    kind: str


def require_lasting(url: str, folder: Path, settings: Settings, needs_volume: bool) -> None:
    accept = f"To accept the loss, set AGENT_STORE_URL to {url}"
    for sign in filter(os.environ.get, PASSING_DISKS):
        raise StartupError(
            f"This platform ({sign} is set) discards a container's disk, and every session on it. "
            f"Set AGENT_STORE_URL to a file on a disk that lasts, or {OTHER_STORE}. {accept}"
        )
    # Someone who only develops in a container is left alone.
    is_deployed = not is_loopback(settings.host) and any(map(os.environ.get, CLUSTERS))
    in_container = _mount_of(Path("/")).kind.endswith(("overlay", "overlayfs"))
    if (needs_volume or (is_deployed and in_container)) and (place := _passing(folder)):
        raise StartupError(
            f"{folder} is {place}, so a new container would have no sessions. Mount a volume that "
            f"lasts, as with `docker run -v my-agent-data:{folder}`. Where there is none, as on "
            f"AgentCore Runtime, {OTHER_STORE}. {accept}"
        )


def _passing(folder: Path) -> str | None:
    mount = _mount_of(folder.resolve())
    if mount.point == Path("/"):
        return "on the container's own disk"
    if mount.kind in ("tmpfs", "ramfs"):
        return "in memory"
    return "a volume of this container or pod alone" if SCRATCH.search(mount.source) else None


def _mount_of(path: Path) -> Mount:
    found = Mount(Path("/"), "", "")
    with suppress(OSError):  # only Linux has the list
        for line in os.fsdecode(MOUNTS.read_bytes()).split("\n")[:-1]:
            fields = line.split(" ")
            point = Path(re.sub(r"\\([0-7]{3})", lambda it: chr(int(it[1], 8)), fields[4]))
            if path.is_relative_to(point) and point.is_relative_to(found.point):
                found = Mount(point, fields[3], fields[fields.index("-") + 1])
    return found

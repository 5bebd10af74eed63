"""SQLite's default file is refused where a new container would not find it."""

import re

import pytest

from app.server.stores.sqlite import disks
from tests.stores.storage import opened
from tests.stores.test_opening import refusal

ID = "0123456789abcdef" * 4
IMAGE = {"AGENT_SQLITE_NEEDS_VOLUME": "true"}
POD = {"KUBERNETES_SERVICE_HOST": "a", "AGENT_HOST": "0.0.0.0"}
PASSING = {
    "no volume": None,
    "containerd's": (
        f"/var/lib/containerd/io.containerd.grpc.v1.cri/containers/{ID}/volumes/{ID}",
        "xfs",
    ),
    "emptyDir": ("/var/lib/kubelet/pods/1/volumes/kubernetes.io~empty-dir/data", "ext4"),
    "tmpfs": ("/", "tmpfs"),
}
LASTING = {
    "Docker's anonymous volume": (f"/var/lib/docker/volumes/{ID}/_data", "ext4"),
    "a named volume": ("/var/lib/docker/volumes/my-agent-data/_data", "ext4"),
    "a disk": ("/", "ext4"),
    "a host's folder": ("/Users/ana/data", "virtiofs"),
}


@pytest.fixture
def mount(tmp_path, monkeypatch):
    (home := tmp_path / "my agent").mkdir()
    monkeypatch.chdir(home)
    monkeypatch.setattr(disks, "MOUNTS", tmp_path / "mountinfo")

    def mount(root, volume, folder="data"):
        lines = [f"1 0 0:50 / / rw,relatime master:1 - {root} {root} rw"]
        beside = ("data-other", ("/", "ext4"))
        for name, (source, kind) in [beside, *[(folder, volume)] * bool(volume)]:
            point = str(home / name).replace(" ", "\\040")
            lines.append(f"2 1 8:1 {source} {point} rw - {kind} /dev/sda1 rw")
        disks.MOUNTS.write_text("".join(f"{line}\n" for line in lines))
        return home / "data"

    return mount


@pytest.mark.parametrize("volume", PASSING)
@pytest.mark.parametrize(
    ("root", "variables"),
    [
        ("ext4", IMAGE),  # a small virtual machine, which nothing else gives away
        ("overlay", POD),
        ("fuse.fuse-overlayfs", POD),
    ],
)
async def test_a_disk_that_passes_is_refused_until_the_loss_is_accepted(
    mount, root, variables, volume
):
    folder = mount(root, PASSING[volume])
    message = await refusal("sqlite", variables)
    assert f"-v my-agent-data:{folder}" in message and "store=postgres" in message
    assert not folder.exists()
    async with opened(
        "sqlite", variables | {"AGENT_STORE_URL": re.search("sqlite:.*", message)[0]}
    ):
        assert (folder / "sessions.db").exists()


@pytest.mark.parametrize("volume", LASTING)
@pytest.mark.parametrize("at", ["data", "."])
async def test_a_volume_needs_no_setting(mount, volume, at):
    folder = mount("overlay", LASTING[volume], at)
    async with opened("sqlite", IMAGE | POD):
        assert (folder / "sessions.db").exists()


@pytest.mark.parametrize(
    ("root", "variables"),
    [("overlay", {"AGENT_AUTH": "none", "AGENT_HOST": "0.0.0.0"}), ("ext4", POD)],
)
async def test_a_machine_and_a_developers_container_need_none(mount, root, variables):
    folder = mount(root, None)
    async with opened("sqlite", variables):
        assert (folder / "sessions.db").exists()

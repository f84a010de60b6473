"""Installs a bundle in a fresh Debian under a real systemd, with no network, and tries it out.

    sudo .venv/bin/python -m tools.soak.service BUNDLE.tar [DEBIAN_ROOT]

Needs debootstrap and systemd-nspawn (Debian: systemd-container). Nothing outside a temporary
folder is changed. Without DEBIAN_ROOT, a minimal Debian 12 is downloaded first.
Make the bundle with --genicam.
"""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import psutil

from edge_runtime.box.package import CONSTRAINTS, pip
from edge_runtime.cameras.drawing import draw
from edge_runtime.plc.logix.arrays import FROM_BOX, MORE_FROM_BOX, TO_BOX
from tests.boxes import until
from tests.cameras.gige import compiled

CONFIG = "/etc/edge-runtime/config.toml"
JOURNAL = "/var/lib/edge-runtime/store/journal"
DROP_IN = Path("/run/systemd/system/edge-runtime.service.d/trial.conf")
BIND_SERVICE = 1 << 10
AS_ADA = "runuser -u ada --"
BOOT = """
mount -t tmpfs none /run
umount --lazy /sys/fs/cgroup
mount -t cgroup2 none /sys/fs/cgroup
exec systemd-nspawn --boot --private-network --register=no --keep-unit --link-journal=no -qD "$0"
"""
HANG = """
import os, time
from edge_runtime.cameras.stream import StreamCamera as Camera
grab = Camera.grab
def hanging(*arguments):
    while os.path.exists("/srv/hang"):
        time.sleep(1)
    return grab(*arguments)
Camera.grab = hanging
"""
"""Stands in for a bug that stops the inspection thread while the rest of the daemon lives."""
LOGIX_PROGRAM = """
import time
from pylogix import PLC
plc = PLC("127.0.0.1")
for count in range(1, 1000):
    is_ready = plc.Read("EdgeFromBox[1]").Value
    plc.Write("EdgeToBox", [count, count if is_ready else 0, 0, 0, 1, *[0] * 26, count])
    if verdict := plc.Read("EdgeFromBox[26]").Value:
        raise SystemExit(verdict == 4)
    time.sleep(0.05)
raise SystemExit("no result")
"""


class Guest:
    def __init__(self, root, init):
        self.root, self._init = root, init

    def run(self, script, expect=0):
        enter = [shutil.which("nsenter"), "--all", f"--target={self._init}", "sh", "-ec", script]
        env = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin", "HOME": "/root"}
        done = subprocess.run(enter, env=env, capture_output=True, text=True)
        assert expect in (None, done.returncode), f"{script}\n{done.stdout}{done.stderr}"
        return done.stdout.strip()

    def unit(self, key, unit="edge-runtime"):
        return self.run(f"systemctl show --value -p {key} {unit}")

    def status(self, options=""):
        return json.loads(self.run(f"edge-runtime status --json {options}"))


@contextlib.contextmanager
def own_cgroup():
    """So that the guest's systemd arranges its units there, and nowhere else on this machine."""
    top = next(one for one in psutil.disk_partitions(True) if one.fstype == "cgroup2")
    group = Path(tempfile.mkdtemp(prefix="edge-runtime-", dir=top.mountpoint))
    try:
        yield group
    finally:
        until(lambda: "populated 0" in (group / "cgroup.events").read_text())
        for folder, _, _ in os.walk(group, topdown=False):
            Path(folder).rmdir()


@contextlib.contextmanager
def booted(root, group):
    join = ["sh", "-ec", 'echo $$ >"$0/cgroup.procs"; exec "$@"', group]
    apart = ["unshare", "--cgroup", "--pid", "--mount-proc", "--kill-child"]
    command = [*join, *apart, "sh", "-ec", BOOT, root]
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
    with subprocess.Popen(command, **quiet) as container:
        try:
            init = group / "payload/init.scope/cgroup.procs"
            pids = until(lambda: init.exists() and init.read_text().split(), "the guest's systemd")
            guest = Guest(root, pids[0])
            until(lambda: guest.run("systemctl is-system-running", None) in ("running", "degraded"))
            yield guest
        finally:
            container.kill()


def installs_with_no_network(guest):
    guest.run("umask 077; cd /root; tar xf /srv/bundle.tar; */install")
    assert guest.unit("ActiveState") == "active"
    pid = guest.unit("MainPID")
    facts = guest.run(f"grep -E '^(Uid|NoNewPrivs|Seccomp|CapBnd):' /proc/{pid}/status").split()
    assert facts[1] != "0" and facts[6::2] == [f"{BIND_SERVICE:016x}", "1", "2"], facts
    guest.run(f"nsenter -m -t {pid} touch /etc/leak", expect=1)


def sudo_learn_reaches_the_service(guest):
    guest.run("useradd ada; echo 'ada ALL=NOPASSWD: ALL' >/etc/sudoers.d/ada")
    for command in "learn /srv/train", "doctor":
        assert "with sudo" in guest.run(f"{AS_ADA} edge-runtime {command} 2>&1", expect=1)
    guest.run(f"{AS_ADA} sudo edge-runtime learn /srv/train")
    assert guest.status()["running"] and guest.status()["classes"] == {"bolt": 8, "nut": 8}
    guest.run("systemctl stop edge-runtime")
    assert (guest.unit("Result"), guest.unit("ExecMainStatus")) == ("success", "0")
    guest.run(f"{AS_ADA} sudo edge-runtime learn /srv/more; systemctl start edge-runtime")
    assert guest.status()["classes"] == {"bolt": 8, "gear": 8, "nut": 8}
    assert json.loads(guest.run("edge-runtime classify --json /srv/nut.jpg"))["nearest"] == "nut"
    assert not guest.run("find /var/lib/edge-runtime ! -user edge-runtime")


def a_camera_and_a_backup_work_in_the_sandbox(guest):
    (guest.root / CONFIG[1:]).write_text(
        '[camera]\nsource = "video:/srv/belt.avi"\ntrigger = "continuous"\n'
        '[backup]\nto = "/mnt/backup"\n'
    )
    guest.run("mkdir /mnt/backup; systemctl restart edge-runtime")
    until(lambda: guest.status()["line"]["counts"]["recognised"])
    guest.run("mount -t tmpfs -o uid=$(id -u edge-runtime) plugged-in-late /mnt/backup")
    until(lambda: guest.run("ls /mnt/backup"))
    until(lambda: not failures(guest))


def a_gige_camera_works_in_the_sandbox(guest):
    guest.run(
        "systemd-run --unit=gige -p WorkingDirectory=/srv sh -c "
        "'sleep infinity | LD_PRELOAD=$$(echo /opt/edge-runtime/current/lib/aravis/*) ./gige'; "
        f"cp {CONFIG} /root/video; sed -i '/^source/csource = \"genicam:GV01\"' {CONFIG}; "
        "systemctl restart edge-runtime"
    )
    until(lambda: guest.status()["line"]["ready"])
    counts = guest.status()["line"]["counts"]
    until(lambda: guest.status()["line"]["counts"]["unknown"] > counts["unknown"] + 5)
    assert "genicam:GV01 is Aravis Fake" in guest.run("edge-runtime doctor --cameras", None)
    guest.run(f"cp /root/video {CONFIG}; systemctl stop gige; systemctl restart edge-runtime")


def modbus_and_logix_work_in_the_sandbox(guest):
    (guest.root / "srv/logix.py").write_text(LOGIX_PROGRAM)
    python, arrays = "/opt/edge-runtime/current/bin/python", (TO_BOX, FROM_BOX, MORE_FROM_BOX)
    tags = " ".join(f"'Edge{one.suffix}=DINT[{one.size}]'" for one in arrays)
    guest.run(
        f"systemd-run --unit=cpppo -E PYTHONPATH=/srv/peers {python} -m cpppo.server.enip "
        f"--no-udp --address 127.0.0.1:44818 {tags}; cp {CONFIG} /root/video"
    )
    (guest.root / CONFIG[1:]).write_text(
        '[camera]\nsource = "video:/srv/belt.avi"\n'
        '[modbus]\nlisten = "127.0.0.1:502"\n[logix]\ncontroller = "127.0.0.1"\n'
    )
    guest.run("systemctl restart edge-runtime")
    until(lambda: guest.status()["line"]["ready"])
    verdicts = json.loads(guest.run("edge-runtime plc simulate --modbus --json"))["verdicts"]
    assert "recognised" in verdicts, verdicts
    assert "the daemon serves 127.0.0.1:502" in guest.run("edge-runtime doctor", None)
    until(lambda: "does not run" in str(guest.status()["problems"]))
    guest.run(f"{python} /srv/logix.py")
    guest.run(f"cp /root/video {CONFIG}; systemctl stop cpppo; systemctl restart edge-runtime")


def failures(guest):
    findings = json.loads(guest.run("edge-runtime doctor --json", None))["findings"]
    return {one["check"]: one["text"] for one in findings if one["state"] == "fail"}


def the_doctor_finds_what_stops_the_service(guest):
    guest.run(f"systemctl stop edge-runtime; cp {CONFIG} /root/sound")
    guest.run(f"sed -i /^source/s/srv/home/ {CONFIG}; chown root {JOURNAL}; chmod 600 {JOURNAL}")
    guest.run("systemctl start edge-runtime", expect=1)
    said = guest.run("edge-runtime doctor", expect=1)
    assert "has not come up" in said and "sandbox hides /home/belt.avi" in said, said
    guest.run(re.search(r"`sudo (chown .*?)`", said)[1])
    guest.run(f"cp /root/sound {CONFIG}; systemctl restart edge-runtime")
    until(lambda: not failures(guest))


def the_watchdog_restarts_a_hung_inspection(guest):
    (guest.root / "srv/sitecustomize.py").write_text(HANG)
    guest.run(
        f"mkdir {DROP_IN.parent}; printf '[Service]\\nEnvironment=PYTHONPATH=/srv\\n' >{DROP_IN}; "
        "systemctl daemon-reload; systemctl restart edge-runtime; touch /srv/hang"
    )
    until(lambda: not guest.status()["line"]["alive"])
    until(lambda: "Watchdog timeout" in guest.run("journalctl -u edge-runtime"))
    guest.run("rm /srv/hang")
    until(lambda: guest.unit("NRestarts") == "1" and guest.unit("ActiveState") == "active")
    until(lambda: guest.status()["line"]["ready"])
    assert "in hanging" in guest.run("journalctl -u edge-runtime")


def instances_run_side_by_side(guest):
    pid = guest.unit("MainPID")
    for name in "left", "right":
        guest.run(f"edge-runtime install --instance {name}")
        status = guest.status(f"--config /etc/edge-runtime/{name}.toml")
        assert status["running"] and status["data"].endswith(name) and not status["classes"]
    assert guest.unit("MainPID") == pid


def a_bad_upgrade_changes_nothing(guest):
    before = guest.run("ls -l /opt/edge-runtime/*"), guest.unit("MainPID")
    guest.run("cp -r /root/*/ /srv/cut; truncate -s -1000 /srv/cut/wheels/numpy-*")
    assert "bundle is damaged" in guest.run("/srv/cut/install 2>&1", expect=1)
    guest.run(f"cp {CONFIG} /root/kept; echo 'colour = 1' >> {CONFIG}")
    guest.run("/root/*/install", expect=2)
    guest.run(f"cp /root/kept {CONFIG}")
    assert (guest.run("ls -l /opt/edge-runtime/*"), guest.unit("MainPID")) == before


def an_upgrade_keeps_data_and_settings(guest):
    digest, pid = guest.status()["digest"], guest.unit("MainPID")
    guest.run("systemctl disable --now edge-runtime@right; /root/*/install")
    guest.run(f"cmp /root/kept {CONFIG}")
    assert guest.status()["digest"] == digest and guest.unit("MainPID") not in (pid, "0")
    states = [guest.unit("ActiveState", f"edge-runtime@{name}") for name in ("left", "right")]
    assert states == ["active", "inactive"]


def upgrades_that_do_not_start_can_be_taken_back(guest):
    digest, good = guest.status()["digest"], guest.run("realpath /opt/edge-runtime/current")
    only_there = f"ExecStartPre=/bin/test /opt/edge-runtime/current -ef {good}"
    guest.run(f"printf '[Service]\\n{only_there}\\n' >{DROP_IN}")
    assert f"sudo {good}/bin/edge-runtime install" in guest.run("/root/*/install 2>&1", expect=1)
    guest.run("/root/*/install", expect=1)
    guest.run(f"{good}/bin/edge-runtime install; rm {DROP_IN}; systemctl daemon-reload")
    assert guest.status()["running"] and guest.status()["digest"] == digest
    assert len(guest.run("ls /opt/edge-runtime/releases").split()) == 2


def wrong_settings_do_not_loop(guest):
    guest.run(f"echo 'colour = 1' >> {CONFIG}; systemctl restart edge-runtime", expect=1)
    assert (guest.unit("SubState"), guest.unit("ExecMainStatus")) == ("failed", "2")
    guest.run(f"cp /root/kept {CONFIG}")


def it_comes_up_at_boot(guest):
    until(lambda: guest.status()["line"]["counts"]["recognised"])
    assert guest.status()["classes"] == {"bolt": 8, "gear": 8, "nut": 8}
    assert guest.unit("ActiveState", "edge-runtime@left") == "active"


STEPS = (
    installs_with_no_network,
    sudo_learn_reaches_the_service,
    a_camera_and_a_backup_work_in_the_sandbox,
    a_gige_camera_works_in_the_sandbox,
    modbus_and_logix_work_in_the_sandbox,
    the_doctor_finds_what_stops_the_service,
    the_watchdog_restarts_a_hung_inspection,
    instances_run_side_by_side,
    a_bad_upgrade_changes_nothing,
    an_upgrade_keeps_data_and_settings,
    upgrades_that_do_not_start_can_be_taken_back,
    wrong_settings_do_not_loop,
)


def prepare_files(folder, bundle):
    shutil.copy(bundle, folder / "bundle.tar")
    for group, part in ("train", "bolt"), ("train", "nut"), ("more", "gear"):
        (folder / group / part).mkdir(parents=True)
        for seed in range(8):
            cv2.imwrite(str(folder / group / part / f"{seed}.jpg"), draw(part, seed))
    cv2.imwrite(str(folder / "nut.jpg"), draw("nut", 100))
    film = cv2.VideoWriter(str(folder / "belt.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 5, (640, 480))
    for seed in range(8):
        film.write(draw("bolt", seed))
    film.release()
    compiled(folder)
    pip("install", "--target", folder / "peers", "-c", CONSTRAINTS, "cpppo", advice="no cpppo")
    (folder / "scene").write_bytes(bytes(512 * 512))


def attempt(step, guest):
    try:
        step(guest)
    except BaseException:
        print(guest.run("journalctl --no-pager -o cat -n 80 -u 'edge-runtime*'"))
        raise
    print("ok ", step.__name__.replace("_", " "), flush=True)


def main(bundle, debian=None):
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "box")
        fresh = [
            "debootstrap",
            "--variant=minbase",
            "--include=systemd,dbus,python3,sudo",
            "bookworm",
        ]
        subprocess.run([*(["cp", "-a", debian] if debian else fresh), root], check=True)
        prepare_files(root / "srv", bundle)
        for steps in STEPS, [it_comes_up_at_boot]:
            with own_cgroup() as group, booted(root, group) as guest:
                for step in steps:
                    attempt(step, guest)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Machines that are network namespaces of this one, joined by a switch. It needs Linux and root.

Each has its own address, host name, core and cache, so MPI reaches the others over TCP alone.
"""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

# These addresses are set aside for examples, and no namespace has a route to the outside.
NET = "192.0.2"
# It stands in for ssh: the first word is an address, and the others are a command.
AGENT = """#!/bin/sh
number=${{1##*.}}
shift
export HALOGRAPH_CACHE={folder}/cache-$number TMPDIR={folder}/tmp-$number
mkdir -p "$TMPDIR"
set -- {cores} "$*"
eval "core=\\${{$(((number - 1) % {count} + 1))}} command=\\${{$#}}"
exec ip netns exec {name}-$number taskset -c "$core" unshare --uts \\
    sh -c "hostname machine-$number; $command"
"""


def run(command: str) -> str:
    return subprocess.run(command.split(), check=True, stdout=subprocess.PIPE, text=True).stdout


@dataclass
class Network:
    name: str
    machines: int
    agent: Path

    def shape(self, gbit: int) -> None:
        """Limits what each machine sends, and what it receives."""
        rule = f"root tbf rate {gbit}gbit burst {gbit * 128}kb latency 20ms"
        for number in range(1, self.machines + 1):
            run(f"tc -n {self.name}-{number} qdisc replace dev eth0 {rule}")
            run(f"tc -n {self.name} qdisc replace dev port{number} {rule}")

    def mpirun(self, ranks: int) -> list[str]:
        """The words that start one rank on each of the first machines."""
        hosts = ",".join(f"{NET}.{number}" for number in range(1, ranks + 1))
        return (
            f"ip netns exec {self.name} mpirun --allow-run-as-root --bind-to none --host {hosts} "
            f"--mca plm_rsh_agent {self.agent} --mca plm_rsh_no_tree_spawn 1 "
            "--mca pml ob1 --mca btl tcp,self"
        ).split()

    def processes(self, number: int) -> list[int]:
        return [int(pid) for pid in run(f"ip netns pids {self.name}-{number}").split()]


@contextmanager
def network(machines: int, folder: Path) -> Iterator[Network]:
    name = f"halograph-{os.getpid()}"
    cores = sorted(os.sched_getaffinity(0))
    agent = folder / "agent"
    words = {"cores": " ".join(map(str, cores)), "count": len(cores)}
    agent.write_text(AGENT.format(folder=folder, name=name, **words))
    agent.chmod(0o700)
    made = []
    try:
        for space in [name, *(f"{name}-{number}" for number in range(1, machines + 1))]:
            run(f"ip netns add {space}")
            made.append(space)
            run(f"ip -n {space} link set lo up")
        run(f"ip -n {name} link add switch up type bridge")
        run(f"ip -n {name} address add {NET}.254/24 dev switch")
        for number, space in enumerate(made[1:], 1):
            run(f"ip -n {name} link add port{number} type veth peer eth0 netns {space}")
            run(f"ip -n {name} link set port{number} master switch up")
            run(f"ip -n {space} address add {NET}.{number}/24 dev eth0")
            run(f"ip -n {space} link set eth0 up")
        yield Network(name, machines, agent)
    finally:
        for space in made:
            run(f"ip netns delete {space}")

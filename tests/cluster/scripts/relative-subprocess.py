#!/usr/bin/python3
#SBATCH --nodes=4 --ntasks-per-node=1
"""A Python driver addresses nodes by their offset."""

from subprocess import check_output

nodes = check_output(["scontrol", "show", "hostnames"], text=True).split()
for offset in (1, 2):
    node = check_output(["srun", "-N1", "-n1", "-r", str(offset), "hostname"], text=True).strip()
    assert node == nodes[offset], f"offset {offset} is {node}, expected {nodes[offset]}"

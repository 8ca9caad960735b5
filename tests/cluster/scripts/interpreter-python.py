#!/usr/bin/python3
#SBATCH --nodes=4 --ntasks-per-node=1
"""As for TF_CONFIG: the driver writes the cluster's addresses, and each worker finds its own by its rank."""

import json
import os
import socket
import subprocess
import sys

if sys.argv[1:] == ["worker"]:
    address = json.loads(os.environ["WORKERS"])[int(os.environ["SLURM_PROCID"])]
    assert address == socket.gethostname(), f"the worker for {address} runs on {socket.gethostname()}"
else:
    workers = subprocess.check_output(["scontrol", "show", "hostnames"], text=True).split()[1:]
    with open(__file__) as source:
        command = ["srun", "-N3", "-n3", "-w", ",".join(workers), sys.executable, "-c", source.read(), "worker"]
    subprocess.run(command, env=os.environ | {"WORKERS": json.dumps(workers)}, check=True)

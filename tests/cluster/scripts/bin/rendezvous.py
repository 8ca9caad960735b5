#!/usr/bin/python3 -IS
"""Rank 0 listens on MASTER_ADDR, which must be its own node, and the other ranks connect to it."""

import os
import socket
import time

TIMEOUT_SECONDS = 90
address = (os.environ["MASTER_ADDR"], 20000 + int(os.environ["SLURM_JOB_ID"]))
socket.setdefaulttimeout(TIMEOUT_SECONDS)

if os.environ["SLURM_PROCID"] == "0":
    with socket.create_server(address) as server:
        for _ in range(int(os.environ["SLURM_STEP_NUM_TASKS"]) - 1):
            server.accept()[0].close()
else:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while socket.socket().connect_ex(address) != 0:
        if time.monotonic() > deadline:
            raise TimeoutError(f"rank 0 does not listen on {address}")
        time.sleep(0.1)

#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1
# A script that detaches from its streams, as under a daemon, still starts its steps.
set -euo pipefail
timeout 60 srun whereami <&- >all
timeout 60 srun --nodes=2 --ntasks=2 --output=some whereami <&- >&- 2>&-
assert-equal 'lines of both steps' "$(cat all some | wc -l)" 6

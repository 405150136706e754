#!/bin/sh
# Installs what run_policy.py and calibrate.py need, for the `python3` on the PATH.
set -e
# A stock Nano's pip is too old to know NumPy's ARM wheel. 21.3.1 is the last for Python 3.6.
python3 -m pip install 'pip==21.3.1; python_version < "3.7"'
python3 -m pip install --no-deps -r "$(dirname "$0")/requirements.txt"

#!/bin/sh
# Usage: mxnet_env.sh FOLDER VERSION. Makes an environment with that MXNet and this checkout.
# Where MXNet cannot be installed or imported, the folder is left without a Python.
set -u
for python in python3.11 python3.10 python3; do
    "$python" -c 'import sys; sys.exit(not (3, 10) <= sys.version_info < (3, 12))' 2>/dev/null || continue
    rm -rf "$1"
    "$python" -m venv "$1" &&
        "$1/bin/pip" install -q --only-binary mxnet "mxnet==$2" 'numpy<1.24' pytest -e '.[onnxruntime]' &&
        "$1/bin/python" -c 'import mxnet' &&
        exit 0
    break
done
echo "MXNet $2 is not available here (it needs Python 3.10 or 3.11 on x86-64)."
rm -rf "$1"
mkdir "$1"

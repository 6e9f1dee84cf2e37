#!/usr/bin/env bash
# Installs a wheel, a git URL, and the wheel with every dependency at its floor, in clean
# environments. Each must train, serve and answer, from a folder whose own model.py must not be
# imported. The git URL sees committed work only.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
uv=$root/.venv/bin/uv
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# Through an sdist, so that nothing stale in build/ can reach the wheel.
"$uv" build --quiet --python "$root/.venv/bin/python" --out-dir dist "$root"

"$root/.venv/bin/python" - "$root/pyproject.toml" > floors.txt <<'END'
import sys, tomllib
with open(sys.argv[1], "rb") as file:
    print("\n".join(tomllib.load(file)["project"]["dependencies"]).replace(">=", "=="))
END

check() {
    echo "== $*"
    "$uv" venv --quiet --clear --python "$root/.venv/bin/python" env
    "$uv" pip install --quiet --python env/bin/python --compile-bytecode "$@"
    rm -rf user && mkdir user && cd user
    for name in model training serving cli; do
        echo 'raise SystemExit("A file of the user was imported.")' > "$name.py"
    done
    cp "$root/examples/demo.py" .
    "$work/env/bin/growthcast" --version
    "$work/env/bin/growthcast" --help > /dev/null
    "$work/env/bin/growthcast" train --help > /dev/null
    "$work/env/bin/growthcast" train
    "$work/env/bin/growthcast" versions models/moore
    "$work/env/bin/growthcast" deploy models/moore --out deployment > /dev/null
    "$work/env/bin/python" demo.py
    test -f ../env/lib/python*/site-packages/growthcast/model/py.typed
    cd ..
}

check dist/*.whl
check "git+file://$root"
check dist/*.whl --constraints floors.txt
echo "All three installations work."

#!/usr/bin/env bash
# Installs a wheel, then a git URL, in clean environments. Each must train, serve and answer,
# from a folder whose own model.py must not be imported. The git URL sees committed work only.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
uv=$root/.venv/bin/uv
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# Through an sdist, so that nothing stale in build/ can reach the wheel.
"$uv" build --quiet --python "$root/.venv/bin/python" --out-dir dist "$root"

for source in dist/*.whl "git+file://$root"; do
    echo "== $source"
    "$uv" venv --quiet --clear --python "$root/.venv/bin/python" env
    "$uv" pip install --quiet --python env/bin/python --compile-bytecode "$source"
    rm -rf user && mkdir user && cd user
    for name in model training serving cli; do
        echo 'raise SystemExit("A file of the user was imported.")' > "$name.py"
    done
    cp "$root/examples/demo.py" .
    ../env/bin/growthcast --version
    ../env/bin/growthcast train
    ../env/bin/growthcast deploy models/moore --out deployment > /dev/null
    ../env/bin/python demo.py
    test -f ../env/lib/python*/site-packages/growthcast/model/py.typed
    cd ..
done
echo "Both installations work."

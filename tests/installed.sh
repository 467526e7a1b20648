#!/usr/bin/env bash
# Installs a wheel, and then the git URL, outside the checkout, and runs the main job with each.
set -euo pipefail
project=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

cp -r "$project"/{pyproject.toml,README.md,usermodel,networks} .
"${PYTHON:-python3}" -m venv env
env/bin/pip wheel -q --no-deps -w wheels .
rm -r pyproject.toml usermodel networks build

main_job() {
    env/bin/usermodel simulate assistant --users 20 --hidden -o log.csv
    env/bin/usermodel fit assistant log.csv --iterations 2 -o model.npz
    env/bin/usermodel replay model.npz log.csv --hide goal -o beliefs.parquet --report report.html
    grep -q '`pgmpy`' <(env/bin/usermodel suggest assistant log.csv 2>&1)
}

env/bin/pip install -q wheels/*.whl
main_job
if git -C "$project" rev-parse -q --verify HEAD >/dev/null 2>&1; then
    env/bin/pip install -q --no-deps --force-reinstall "git+file://$project"
    main_job
fi

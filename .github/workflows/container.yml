# What needs a Docker engine, or too long for `make test`.
name: container

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  serving:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - name: The contract suite, on the stock image
        run: make test-container
      - name: Build, start and ask what `growthcast deploy` writes
        run: |
          make train
          .venv/bin/growthcast deploy models/moore --out deploy
          docker compose --project-directory deploy up --build --wait
          make predict
          docker compose --project-directory deploy down
      - name: 100,000 requests to the embedded server
        run: SOAK_REQUESTS=100000 make test ARGS=tests/serving/test_soak.py

name: setup-python
description: Stands in for actions/setup-python, with the Python that the lab names.
inputs:
  python-version: {description: Ignored.}
  update-environment: {description: Whether to put it on PATH., default: "true"}
outputs:
  python-path:
    description: Its path.
    value: ${{ steps.fetch.outputs.python-path }}
runs:
  using: composite
  steps:
    - id: fetch
      shell: bash
      env:
        UPDATE_ENVIRONMENT: ${{ inputs.update-environment }}
      run: |
        echo "Fetched a Python"
        echo "python-path=$LAB_FETCHED_PYTHON" >> "$GITHUB_OUTPUT"
        if [ "$UPDATE_ENVIRONMENT" = true ]; then dirname "$LAB_FETCHED_PYTHON" >> "$GITHUB_PATH"; fi

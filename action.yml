name: modelseam
description: Contract tests for the seam between a language model and your code.
branding:
  icon: link
  color: blue

inputs:
  mode:
    description: "`check` (offline, for every commit), or a live mode: `probe` (on a schedule), `gate` (before a release) or `compare` (by hand)."
    default: check
  contract:
    description: The contract file, relative to `working-directory`. By default, modelseam.contract.yml.
    default: ""
  policy:
    description: The policy file, relative to `working-directory`. By default, modelseam.policy.yml beside the contract.
    default: ""
  working-directory:
    description: The folder to run in.
    default: .
  endpoint:
    description: Run against this endpoint of the contract only.
    default: ""
  command:
    description: With `check`, a Bash command to run against the mock as well.
    default: ""
  model:
    description: With `compare`, the models to try in place of today's, separated by spaces, commas or lines.
    default: ""
  with-endpoint:
    description: With `compare`, endpoints of the contract to try in place of today's.
    default: ""
  prompts:
    description: With `compare`, the prompts and recordings to send. By default, all of them.
    default: ""
  samples:
    description: With `compare`, how many times to send each request to each model.
    default: ""
  allow-events:
    description: Further events on which live modes may run, out of `push` and `repository_dispatch`.
    default: ""
  include-content:
    description: Put the text of replies in the report file, the history and the issue, which GitHub does not mask.
    default: "false"
  issue:
    description: "With `probe`, keep one issue open while it fails, and open one for drift or a retirement date. Needs `issues: write`."
    default: "false"
  token:
    description: The token for the issue. Unused unless `issue` is true.
    default: ${{ github.token }}

# The fallbacks stand when the run stops before there is a report.
outputs:
  verdict:
    description: "`pass`, `warn`, `fail` or `error`."
    value: ${{ steps.run.outputs.verdict || 'error' }}
  signals:
    description: The signals that were raised, as a JSON array.
    value: ${{ steps.run.outputs.signals || '[]' }}
  headline:
    description: The result in one line, with no reply text and no secret in it.
    value: ${{ steps.run.outputs.headline || 'modelseam could not run' }}
  changed:
    description: "`true` when a probe's state differs from the last one's, so that `headline` is news."
    value: ${{ steps.run.outputs.changed || 'true' }}
  report:
    description: The path of the JSON report.
    value: ${{ steps.run.outputs.report }}

runs:
  using: composite
  steps:
    - name: Look for a suitable Python
      id: found
      shell: bash
      run: |
        for name in python3 python; do
          if path=$("$name" -I -X utf8 "$GITHUB_ACTION_PATH/action/suitable_python.py" 2>/dev/null); then
            echo "python-path=$path" >> "$GITHUB_OUTPUT"
            break
          fi
        done

    - name: Fetch one, and leave PATH alone
      id: fetched
      if: steps.found.outputs.python-path == ''
      uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
      with:
        python-version: "3.13"
        update-environment: false

    - name: Run modelseam
      id: run
      shell: bash
      env:
        MODELSEAM_INPUT_PYTHON: ${{ steps.found.outputs.python-path || steps.fetched.outputs.python-path }}
        MODELSEAM_INPUT_PYTHON_WAS_FETCHED: ${{ steps.fetched.outputs.python-path != '' }}
        MODELSEAM_INPUT_MODE: ${{ inputs.mode }}
        MODELSEAM_INPUT_CONTRACT: ${{ inputs.contract }}
        MODELSEAM_INPUT_POLICY: ${{ inputs.policy }}
        MODELSEAM_INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        MODELSEAM_INPUT_ENDPOINT: ${{ inputs.endpoint }}
        MODELSEAM_INPUT_COMMAND: ${{ inputs.command }}
        MODELSEAM_INPUT_MODEL: ${{ inputs.model }}
        MODELSEAM_INPUT_WITH_ENDPOINT: ${{ inputs.with-endpoint }}
        MODELSEAM_INPUT_PROMPTS: ${{ inputs.prompts }}
        MODELSEAM_INPUT_SAMPLES: ${{ inputs.samples }}
        MODELSEAM_INPUT_ALLOW_EVENTS: ${{ inputs.allow-events }}
        MODELSEAM_INPUT_INCLUDE_CONTENT: ${{ inputs.include-content }}
        MODELSEAM_INPUT_ISSUE: ${{ inputs.issue }}
        MODELSEAM_GITHUB_TOKEN: ${{ inputs.issue == 'true' && inputs.mode == 'probe' && inputs.token || '' }}
      run: |
        # In a container or on a self-hosted runner, a fetched Python cannot find its own shared library without this.
        # main.py puts the user's value back.
        if [ "$MODELSEAM_INPUT_PYTHON_WAS_FETCHED" = true ] && [ "$RUNNER_OS" = Linux ]; then
          export MODELSEAM_INPUT_USERS_LIBRARY_PATH="${LD_LIBRARY_PATH:-}"
          export LD_LIBRARY_PATH="${MODELSEAM_INPUT_PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        fi
        # -I and -S keep out the user's files and packages. -B writes no bytecode, which a new runner would never read.
        # `exec` lets a cancellation reach Python.
        exec "$MODELSEAM_INPUT_PYTHON" -I -S -B -X utf8 "$GITHUB_ACTION_PATH/action/main.py"

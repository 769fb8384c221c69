# The reusable workflow: the action, plus history between runs and artifacts. See docs/github.md.
name: modelseam

on:
  workflow_call:
    inputs:
      mode:
        description: "`check` (offline), or a live mode: `probe` (on a schedule), `gate` (before a release) or `compare` (by hand)."
        type: string
        default: check
      contract:
        description: The contract file, relative to `working-directory`.
        type: string
        default: ""
      policy:
        description: The policy file, relative to `working-directory`.
        type: string
        default: ""
      working-directory:
        description: The folder to run in.
        type: string
        default: .
      endpoint:
        description: Run against this endpoint of the contract only, with a history of its own.
        type: string
        default: ""
      command:
        description: With `check`, a Bash command to run against the mock as well.
        type: string
        default: ""
      model:
        description: With `compare`, the models to try in place of today's, separated by spaces, commas or lines.
        type: string
        default: ""
      with-endpoint:
        description: With `compare`, endpoints of the contract to try in place of today's.
        type: string
        default: ""
      prompts:
        description: With `compare`, the prompts and recordings to send. By default, all of them.
        type: string
        default: ""
      samples:
        description: With `compare`, how many times to send each request to each model.
        type: string
        default: ""
      allow-events:
        description: Further events on which live modes may run, out of `push` and `repository_dispatch`.
        type: string
        default: ""
      include-content:
        description: Put the text of replies in the artifacts, the cache and the issue, which GitHub does not mask.
        type: boolean
        default: false
      issue:
        description: "With `probe`, keep one issue open while it fails, and open one for drift or a retirement date. The calling job must grant `issues: write`."
        type: boolean
        default: false
      runs-on:
        description: The runner's label.
        type: string
        default: ubuntu-latest
      environment:
        description: A deployment environment whose protection rules the job must pass. The caller cannot read its secrets.
        type: string
        default: ""
      timeout-minutes:
        description: When GitHub cancels the job. A calling job cannot set this itself.
        type: number
        default: 30
    secrets:
      env:
        description: "`NAME=value` lines: the keys and URLs that the contract names. Only live modes get them."
        required: false
    outputs:
      verdict:
        description: "`pass`, `warn`, `fail` or `error`."
        value: ${{ jobs.modelseam.outputs.verdict }}
      signals:
        description: The signals that were raised, as a JSON array.
        value: ${{ jobs.modelseam.outputs.signals }}
      headline:
        description: The result in one line, with no reply text and no secret in it.
        value: ${{ jobs.modelseam.outputs.headline }}
      changed:
        description: "`true` when a probe's state differs from the last one's, so that `headline` is news."
        value: ${{ jobs.modelseam.outputs.changed }}
      report:
        description: The name of the artifact that holds the JSON report.
        value: ${{ jobs.modelseam.outputs.report }}

jobs:
  # No `permissions`: asking for more than the caller grants would stop its whole run at start-up.
  modelseam: # zizmor: ignore[excessive-permissions]
    name: ${{ inputs.mode }}
    runs-on: ${{ inputs.runs-on }}
    environment: ${{ inputs.environment }}
    timeout-minutes: ${{ inputs.timeout-minutes }}
    outputs:
      verdict: ${{ steps.modelseam.outputs.verdict || 'error' }}
      signals: ${{ steps.modelseam.outputs.signals || '[]' }}
      headline: ${{ steps.modelseam.outputs.headline || 'modelseam could not run' }}
      changed: ${{ steps.modelseam.outputs.changed || 'true' }}
      report: ${{ steps.modelseam.outputs.report && steps.names.outputs.report || '' }}
    steps:
      # Given no commit, the checkout below would quietly take the default branch. act never gives one.
      - name: Refuse to run from an unknown commit
        if: job.workflow_sha == '' && !env.ACT
        shell: bash
        run: |
          echo "::error title=modelseam::This GitHub does not tell a workflow its own commit. Use the action instead."
          exit 2

      - name: Check out the repository
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false

      - name: Check out the action, at this workflow's commit
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          path: .modelseam-action
          persist-credentials: false
          sparse-checkout: |
            action
            prompts
            schemas
            src

      # Neither a cache entry nor an artifact can be overwritten, so each job's names end in a random part.
      - name: Name the history and the artifacts
        id: names
        shell: bash
        env:
          FOLDER: ${{ inputs.working-directory }}
          CONTRACT: ${{ inputs.contract }}
          ENDPOINT: ${{ inputs.endpoint }}
        run: |
          folder=${FOLDER%/}
          folder=${folder#./}
          checksum=$(printf '%s\n' "${folder:-.}" "${CONTRACT#./}" "$ENDPOINT" | cksum | cut -d ' ' -f 1)
          label=$(printf '%s' "${ENDPOINT:-all}" | LC_ALL=C tr -c 'A-Za-z0-9_' '_')
          unique="$GITHUB_RUN_ID-$(od -A n -N 6 -t x1 /dev/urandom | tr -d ' ')"
          {
            echo "histories=modelseam-history-$label-$checksum-"
            echo "history=modelseam-history-$label-$checksum-$unique"
            echo "report=modelseam-report-$label-$checksum-$unique"
          } >> "$GITHUB_OUTPUT"

      - name: Restore the history
        if: inputs.mode == 'probe' || inputs.mode == 'gate'
        uses: actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
        with:
          path: .modelseam-history
          key: ${{ steps.names.outputs.history }}
          restore-keys: ${{ steps.names.outputs.histories }}

      - name: Run modelseam
        id: modelseam
        # The `$/` form that zizmor prefers cannot name an action at the top of its repository.
        uses: ./.modelseam-action # zizmor: ignore[self-repository]
        env:
          MODELSEAM_ENV: ${{ inputs.mode != 'check' && secrets.env || '' }}
          MODELSEAM_STORE: ${{ github.workspace }}/.modelseam-history/results.db
        with:
          mode: ${{ inputs.mode }}
          contract: ${{ inputs.contract }}
          policy: ${{ inputs.policy }}
          working-directory: ${{ inputs.working-directory }}
          endpoint: ${{ inputs.endpoint }}
          command: ${{ inputs.command }}
          model: ${{ inputs.model }}
          with-endpoint: ${{ inputs.with-endpoint }}
          prompts: ${{ inputs.prompts }}
          samples: ${{ inputs.samples }}
          allow-events: ${{ inputs.allow-events }}
          include-content: ${{ inputs.include-content }}
          issue: ${{ inputs.issue }}

      # Plain actions/cache saves only after success, and would lose exactly the nights that matter.
      - name: Save the history
        id: save
        if: always() && inputs.mode == 'probe' && steps.modelseam.outputs.report && steps.modelseam.outputs.verdict != 'error'
        uses: actions/cache/save@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
        with:
          path: .modelseam-history
          key: ${{ steps.names.outputs.history }}

      # A full artifact quota must not turn a passed gate into a failed one.
      - name: Upload the history
        if: always() && steps.save.outcome != 'skipped'
        continue-on-error: true
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: ${{ steps.names.outputs.history }}
          path: .modelseam-history
          include-hidden-files: true

      - name: Upload the report
        if: always() && steps.modelseam.outputs.report
        continue-on-error: true
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: ${{ steps.names.outputs.report }}
          path: ${{ steps.modelseam.outputs.report }}

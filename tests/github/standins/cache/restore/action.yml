name: cache/restore
description: Stands in for actions/cache/restore. The newest entry with the prefix wins.
inputs:
  path: {description: The folder.}
  key: {description: Ignored; ours never repeat.}
  restore-keys: {description: One prefix.}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        FOLDER: ${{ inputs.path }}
        PREFIX: ${{ inputs.restore-keys }}
      run: |
        newest=$(find "$LAB/caches" -mindepth 1 -maxdepth 1 -name "$PREFIX*" -printf '%T@ %p\n' | sort -n | tail -1)
        if [ -n "$newest" ]; then cp -r "${newest#* }" "$FOLDER"; fi

name: cache/save
description: Stands in for actions/cache/save. A key can be used only once.
inputs:
  path: {description: The folder.}
  key: {description: The entry's name.}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        FOLDER: ${{ inputs.path }}
        KEY: ${{ inputs.key }}
      run: mkdir "$LAB/caches/$KEY" && cp -r "$FOLDER/." "$LAB/caches/$KEY"

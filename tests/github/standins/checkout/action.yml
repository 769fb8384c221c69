name: checkout
description: Stands in for a sparse checkout of modelseam. act does a plain checkout by itself.
inputs:
  repository: {description: Ignored.}
  ref: {description: Ignored.}
  persist-credentials: {description: Ignored.}
  path: {description: Where to put it.}
  sparse-checkout: {description: The folders that come with the top-level files.}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        TARGET: ${{ inputs.path }}
        FOLDERS: ${{ inputs.sparse-checkout }}
      run: |
        mkdir "$TARGET"
        find "$LAB/product" -maxdepth 1 -type f -exec cp {} "$TARGET" ';'
        for folder in $FOLDERS; do cp -r "$LAB/product/$folder" "$TARGET"; done

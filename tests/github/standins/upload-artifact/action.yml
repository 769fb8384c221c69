name: upload-artifact
description: Stands in for actions/upload-artifact. A name can be used only once.
inputs:
  name: {description: The artifact's name.}
  path: {description: A file or a folder.}
  include-hidden-files: {description: Ignored.}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        NAME: ${{ inputs.name }}
        SOURCE: ${{ inputs.path }}
      run: mkdir "$LAB/artifacts/$NAME" && cp -r "$SOURCE" "$LAB/artifacts/$NAME"

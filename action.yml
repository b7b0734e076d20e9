name: livectx check
description: Report mistakes in the rule files of coding assistants, as annotations on their lines.

inputs:
  paths:
    description: The files and folders to check, one on each line. By default it is the whole project.
    default: ""

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false
    # Values reach the script as variables, so that none is read as shell. -I keeps the project's modules out of Python.
    - shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        PATHS: ${{ inputs.paths }}
      run: |
        "$PYTHON" -I -m venv "$RUNNER_TEMP/livectx-env"
        "$RUNNER_TEMP/livectx-env/bin/pip" install --quiet --no-compile --disable-pip-version-check "$GITHUB_ACTION_PATH"
        paths=()
        while IFS= read -r path; do
          if [ -n "$path" ]; then paths+=("$path"); fi
        done <<< "$PATHS"
        "$RUNNER_TEMP/livectx-env/bin/livectx" check --github -- "${paths[@]}"

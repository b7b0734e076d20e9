- id: livectx-check
  name: livectx check
  description: Report mistakes in the rule files of coding assistants, such as CLAUDE.md and AGENTS.md.
  language: python
  entry: livectx check
  # A commit that touches no rule file can still remove what a rule names.
  always_run: true
  pass_filenames: false
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: "3.2.0"

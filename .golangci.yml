version: "2"
linters:
  default: standard
  enable:
    - copyloopvar
    - errorlint
    - misspell
    - nolintlint
    - unconvert
    - wastedassign
  settings:
    misspell:
      locale: ""
issues:
  max-issues-per-linter: 0
  max-same-issues: 0

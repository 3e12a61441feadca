# The tools come from the `dev` extra, so a commit meets the same checks as CI.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: ruff format
        language: system
        types: [python]
      - id: clang-format
        name: clang-format
        entry: clang-format -i
        language: system
        files: ^csrc/.*\.(h|cpp|cu|cuh)$
      - id: mypy
        name: mypy
        entry: mypy
        language: system
        types: [python]
        pass_filenames: false

site_name: bambi-binned
site_description: Hierarchical and mixture models of binned answers and suppressed counts, for Bambi
theme:
  name: readthedocs
exclude_docs: "*.py"

nav:
  - A first fit: index.md
  - Jobs:
      - Teams and departments: teams.md
      - A complex survey: surveys.md
      - A published table: tables.md
      - Health rates: suppressed.md
      - A binned predictor: predictors.md
  - Going further:
      - Incomes and inequality: incomes.md
      - Tables and figures for a report: reporting.md
      - Checking a model: checking.md
      - Mixtures: mixtures.md
      - Coming from brms, survreg or intreg: coming-from.md
  - Reference:
      - Answer scales: scales.md
      - Families and responses: families.md
      - The learned shape: flexible.md
      - Inside the bins and beyond them: inside-bins.md
      - Derivation and default priors: derivation.md
      - Performance: performance.md
      - Limits: limits.md
      - API: api.md
  - Contributing: contributing.md

markdown_extensions:
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_toc_entry: false
            show_source: false

# For scripts/site, which gathers the pages.
site_name: krig
docs_dir: build-site/pages
site_dir: build-site/html
use_directory_urls: false
theme: {name: material, font: false, features: [navigation.sections, search.highlight]}
markdown_extensions: [pymdownx.superfences, toc: {permalink: true}]
validation: {anchors: warn, unrecognized_links: warn, omitted_files: warn}
not_in_nav: /tests/
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src/python]
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            allow_inspection: false
            filters: ["!^_"]
            merge_init_into_class: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
nav:
  - Overview: README.md
  - docs/installing.md
  - Tutorials:
      - Regression: docs/regression-tutorial.md
      - Fantasy updates on a GPU: docs/fantasy-tutorial.md
      - An optimisation campaign: docs/campaign-tutorial.md
      - A forecast: docs/forecast-tutorial.md
  - Interfaces:
      - C++: docs/tutorial.md
      - docs/python.md
      - docs/command-line.md
      - docs/tables.md
      - docs/scikit-learn.md
      - docs/pytorch.md
      - docs/optuna.md
      - docs/coming-from-gpytorch.md
  - Modelling:
      - docs/kernels.md
      - docs/custom-kernels.md
      - docs/models.md
      - docs/variational.md
      - docs/fitting.md
      - docs/forecasts.md
      - docs/maps.md
      - docs/fantasies.md
      - docs/studies.md
      - docs/bayesian-optimisation.md
  - Computing:
      - docs/solvers.md
      - docs/vecchia.md
      - docs/operators.md
      - docs/gaussians.md
      - docs/gpu.md
      - docs/gpu-kit.md
      - docs/benchmarks.md
  - Reference:
      - C++ API: reference/cpp/annotated.html
      - reference/python.md
      - docs/model-format.md
      - docs/troubleshooting.md
      - docs/architecture.md
      - CONTRIBUTING.md

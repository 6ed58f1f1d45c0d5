site_name: kseqrec
site_description: Sequential recommendation with Keras 3, from an event log to TF Serving.
theme: readthedocs
validation:
  anchors: warn
  omitted_files: warn
nav:
  - API at a glance: api.md
  - Guides:
      - cli.md
      - data.md
      - training.md
      - models.md
      - methods.md
      - tuning.md
      - domains.md
      - ranking.md
      - serving.md
      - scale.md
      - files.md
  - Building your own:
      - layers.md
      - composing.md
      - extending.md
  - API reference: reference.md
  - The project:
      - results.md
      - architecture.md
      - contributing.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_source: false
            heading_level: 2
            filters: ["!^_", "!^(call|build|compute_.*|get_config|from_config|on_.*)$"]

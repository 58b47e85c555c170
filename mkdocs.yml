site_name: gazefold
site_description: Eye-tracking analysis for autism research
use_directory_urls: false  # so that the built site also opens from a directory
theme:
  font: false  # no request to a font service
  features: [navigation.sections, navigation.footer, content.code.copy, search.highlight]
markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: {warn_missing_types: false}
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
nav:
  - Introduction: index.md
  - Tutorials:
      - A classification report: tutorial.md
      - The results of a paper: analyses-tutorial.md
      - Python: python.md
  - How-to guides:
      - Use the workbench: workbench.md
      - Export from your tracker: exports.md
      - Describe a study: study-file.md
      - Check and convert data: checking.md
      - Define areas of interest: aois.md
      - Correct calibration offsets: calibration.md
      - Compare paradigms: paradigms.md
      - Predict scores or several groups: targets.md
      - Audit another model: outside-scores.md
      - Read the report: report.md
      - Save and apply a model: models.md
      - Run the review app: review-app.md
      - Run large studies: large-studies.md
  - Statistical methods:
      - fixations.md
      - analyses.md
      - evaluation.md
      - audit.md
      - methods/zones.md
      - Prediction methods:
          - Overview: methods/index.md
          - auto: methods/auto.md
          - features: methods/features.md
          - normative: methods/normative.md
          - AOI-Net: methods/aoi-net.md
          - Detach-ROCKET: methods/rocket.md
          - AOI-Net's counterparts: methods/counterparts.md
          - GLCF-Net: methods/glcf-net.md
          - ASD-UANet: methods/asd-uanet.md
      - reference/bibliography.md
  - Reference:
      - reference/glossary.md
      - reference/command-line.md
      - reference/study-keys.md
      - tables.md
      - reference/results.md
      - reference/api.md
      - speed.md
      - architecture.md

# Build with `uv run --group docs mkdocs build`, or preview with `mkdocs serve` in its place.
site_name: streamlearn
strict: true
# The pages then also work when they are opened as files.
use_directory_urls: false

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false

markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true
      # Anchors keep letters such as α, as they do where the pages are read as Markdown.
      slugify: !!python/name:markdown.extensions.toc.slugify_unicode

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            line_length: 80
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            signature_crossrefs: true

nav:
  - index.md
  - Guides:
      - guides/forecast.md
      - guides/blend.md
      - guides/text.md
      - guides/claims.md
      - guides/keep-current.md
      - guides/clicks.md
      - guides/offers.md
      - guides/outliers.md
      - tutorial.md
  - Reference:
      - cli.md
      - python.md
      - targets.md
      - features.md
      - scores.md
      - forecasting.md
      - bandits.md
      - models.md
      - serve.md
      - export.md
      - compare.md
      - batch.md
      - shards.md
      - river.md
      - theory.md
  - Inputs:
      - csv.md
      - formats.md
      - sparse-text.md
      - kafka.md
  - Plugins:
      - plugins.md
      - sources.md
  - API:
      - api.md
      - api-plugins.md
      - api-theory.md
  - Inside:
      - algorithm.md
      - truncation.md
      - architecture.md
      - model-format.md
      - benchmarks.md

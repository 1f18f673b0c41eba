site_name: echo_storage
site_description: The storage layer of an AI agent.
site_dir: build/site
use_directory_urls: false
exclude_docs: |
  /hooks/
  __pycache__/

strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
not_in_nav: /repository/

hooks:
  - docs/hooks/reference_pages.py
  - docs/hooks/repository_pages.py
watch: [README.md, README.zh.md, CHANGELOG.md, CONTRIBUTING.md, echo_storage]

theme:
  name: material
  font: false # The site loads nothing from another host.
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      # The anchors that a Git host gives, so that one link works in both places.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

plugins:
  - search:
      # Also split `SpaceRouter.read_page` at its dot, and Chinese text into characters.
      separator: '[\s\-,:!=\[\]()"`/.]+|(?=[\u4e00-\u9fff])'
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/hooks/signatures.py]
            docstring_section_style: list
            docstring_options: {returns_multiple_items: false, returns_named_value: false}
            line_length: 80
            separate_signature: true
            show_bases: false # Most are internal.
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            signature_crossrefs: true

nav:
  - Home:
      - Overview: index.md
      - 中文: README.zh.md
      - Changelog: CHANGELOG.md
  - Guides:
      - guides/analyse-an-upload.md
      - guides/answer-from-documents.md
      - guides/coding-agent.md
      - guides/multi-user-service.md
      - guides/testing-your-agent.md
      - Notebook: tutorial.md
  - Topics:
      - Setting up:
          - installing.md
          - layout.md
          - configuration.md
          - frameworks.md
          - testing.md
          - upgrading.md
          - windows.md
      - Files:
          - spaces.md
          - history.md
          - change-sets.md
          - checkpoints.md
          - running-code.md
      - Documents:
          - text.md
          - document-formats.md
          - tables.md
          - making-documents.md
          - archives.md
      - Searching:
          - search.md
          - indexes.md
          - ignore-rules.md
      - Tools for the model:
          - tools.md
          - nearly-right-calls.md
          - spill.md
          - artifacts.md
      - Other stores:
          - credentials.md
          - database.md
          - memory.md
          - logs.md
          - small-stores.md
      - Running a service:
          - clean-up.md
          - users.md
          - backup.md
          - s3.md
          - scaling.md
  - Reference:
      - Index: reference.md
      - Python:
          - reference/layout.md
          - reference/spaces.md
          - reference/change-sets-and-running-code.md
          - reference/tools-spill-and-artifacts.md
          - reference/checkpoints.md
          - reference/running-a-service.md
          - reference/database.md
          - reference/memory-and-knowledge.md
          - reference/other-stores.md
          - reference/adapters-and-fixtures.md
          - reference/exceptions.md
      - commands.md
      - errors.md
  - How it works:
      - promises.md
      - architecture.md
      - formats.md
      - benchmarks.md
      - CONTRIBUTING.md

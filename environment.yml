# From the checkout: micromamba create -f environment.yml
name: eventrate
channels:
  - conda-forge
dependencies:
  - python>=3.15
  - pip
  # conda-forge has no Snakemake. The libraries come from PyPI too, at the locked versions.
  - pip:
      - --constraint requirements.lock
      - --editable .

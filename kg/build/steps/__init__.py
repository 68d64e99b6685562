"""The steps of a build, one to a file. `kg/build/pipeline.py` runs them in order."""

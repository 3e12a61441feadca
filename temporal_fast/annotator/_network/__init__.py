"""The annotator's network and its inputs."""

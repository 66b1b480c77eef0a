"""What a model needs to find its way in a project, in about 4 KB."""

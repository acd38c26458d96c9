import os


def dynamic_metadata(settings, project):
    return {"version": os.environ["PYTORCH_BUILD_VERSION"]}

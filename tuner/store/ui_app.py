"""MLflow's server with one script added to its page: `mlflow server --app-name tuner`."""

from importlib.resources import files
from pathlib import Path
from typing import Any


def create_app() -> Any:
    from mlflow.server import app as pages
    from mlflow.server.fastapi_app import app

    script = files("tuner.store").joinpath("keep_view.js").read_text()
    page = Path(str(pages.static_folder), "index.html").read_text()
    pages.view_functions["serve"] = lambda: page.replace("</head>", f"<script>{script}</script></head>")
    return app

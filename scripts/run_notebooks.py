"""Run the notebooks that are named, and store their outputs in them, small."""

import base64
import io
import os
import sys

import nbformat
from nbclient import NotebookClient
from PIL import Image


def with_palette(picture: str) -> str:
    """A plot has few colours, so a palette makes its PNG about a third of the size."""
    image = Image.open(io.BytesIO(base64.b64decode(picture))).convert("RGB")
    image.quantize(method=Image.Quantize.MAXCOVERAGE).save(file := io.BytesIO(), "png")
    return base64.b64encode(file.getvalue()).decode()


def main() -> None:
    os.environ["TQDM_DISABLE"] = "1"
    for path in sys.argv[1:]:
        notebook = nbformat.read(path, as_version=4)
        NotebookClient(notebook, record_timing=False).execute()
        notebook.metadata.language_info = {"name": "python"}
        for output in (output for cell in notebook.cells for output in cell.get("outputs", [])):
            if "image/png" in (data := output.get("data", {})):
                data["image/png"] = with_palette(data["image/png"])
        nbformat.write(notebook, path)


if __name__ == "__main__":
    main()

"""Redraws docs/moore.png, the README's picture, from the bundled transistor counts."""

import io
from pathlib import Path

from PIL import Image

from growthcast.training import train

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "moore.png"


def main() -> None:
    figure = train().plot(diagnostics=False)
    figure.set_size_inches(12, 3.9)
    drawn = io.BytesIO()
    figure.savefig(drawn, dpi=150)
    # A palette makes the file a third of the size, and flat colours look the same in it.
    Image.open(drawn).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(
        PICTURE, optimize=True
    )
    print(f"Wrote {PICTURE}")


if __name__ == "__main__":
    main()

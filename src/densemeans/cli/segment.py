"""The ``segment`` command: split an image or a volume into segments."""

from typing import Any

import click

from densemeans.cli import options as shared
from densemeans.cli.terminal import aligned, count, progress, say, say_json
from densemeans.estimators.methods import FUZZY
from densemeans.outputs import check_outputs


@click.command()
@click.argument("image")
@click.option(
    "-k",
    "n_clusters",
    type=click.IntRange(1, 65535),
    metavar="N",
    required=True,
    help="The number of segments.",
)
@click.option(
    "-o",
    "--output",
    metavar="OUT",
    required=True,
    help="Write the labels, 1 to N by rising intensity: .png, .tif, .npy, .nii or .nii.gz.",
)
@click.option(
    "--method",
    type=click.Choice(["kmeans", *FUZZY], case_sensitive=False),
    default="dlfcm",
    show_default=True,
)
@click.option("--mask", metavar="IMAGE", help="Segment only where this is not 0; the rest gets 0.")
@click.option("--memberships", metavar="FILE", help="Write each segment's membership map.")
@click.option("--preview", metavar="FILE.png", help="Draw the image beside its segments.")
@click.option(
    "--smoothing",
    type=shared.AutoOr(click.FloatRange(0), "X", "a number of 0 or more"),
    default="auto",
    help="The weight of a pixel's neighbours; dlfcm follows the noise by default.",
)
@click.option(
    "--channel-axis", type=int, metavar="N", help="The axis of colours in a .npy or NIfTI file."
)
@shared.json_option
def segment(image: str, n_clusters: int, output: str, **options: Any) -> None:
    """Split an image or a volume into segments.

    IMAGE is a grey, colour or 16-bit PNG, JPEG or TIFF file, or a volume in NIfTI, .npy or a
    TIFF of many pages. Fully transparent pixels are left out.
    """
    from densemeans.images import writing as maps
    from densemeans.images.reading import as_mask, read_picture

    mask, memberships, preview = options["mask"], options["memberships"], options["preview"]
    picture = read_picture(image, options["channel_axis"])
    for content, path in ("labels", output), ("memberships", memberships), ("preview", preview):
        if path is not None:
            maps.check_format(path, picture, content)
    shares = maps.membership_paths(memberships, n_clusters) if memberships else []
    check_outputs(filter(None, [output, *shares, preview]), filter(None, [image, mask]))
    inside = as_mask(mask, picture)

    from densemeans.images import segmenting

    with progress():
        choices = {name: options[name] for name in ("method", "smoothing")}
        found = segmenting.segment(picture, n_clusters, mask=inside, **choices)
    maps.write_labels(output, found, picture)
    if memberships:
        shares = maps.write_memberships(memberships, found, picture)
    if preview:
        maps.write_preview(preview, found, picture)
    if options["as_json"]:
        facts = {name: getattr(found, name) for name in ("sizes", "centers", "n_iter", "smoothing")}
        head = {"shape": picture.shape, "pixels": found.sizes.sum(), "n_clusters": len(found.sizes)}
        say_json({**head, "method": options["method"], **facts})
        return
    text = _summary(found, options["method"])
    text.append(f"Wrote the segments' numbers to {output}.")
    if shares:
        names = " to ".join(dict.fromkeys([str(shares[0]), str(shares[-1])]))
        text.append(f"Wrote the memberships to {names}.")
    hint = "Such small numbers look black in a viewer; --preview FILE.png shows them in colour."
    say([*text, f"Wrote the preview to {preview}." if preview else hint])


def _summary(found: Any, method: str) -> list[str]:
    from densemeans.profiles.names import percent

    total, noun = int(found.sizes.sum()), "pixel" if found.labels.ndim == 2 else "voxel"
    how = method if found.smoothing is None else f"{method} (smoothing {found.smoothing:.2g})"
    text = [f"Split {count(total, noun)} into {count(len(found.sizes), 'segment')} by {how}."]
    if total < found.labels.size:
        text.append(
            f"Left out {count(found.labels.size - total, noun)}, as 0: masked or transparent."
        )
    rows = [
        [str(at + 1), f"{size:,}", percent(size / total), ", ".join(f"{x:.5g}" for x in center)]
        for at, (size, center) in enumerate(zip(found.sizes, found.centers, strict=True))
    ]
    return [*text, "", *aligned([["segment", f"{noun}s", "share", "centre"], *rows], ">>><"), ""]

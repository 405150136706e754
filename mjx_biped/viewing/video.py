"""Films a policy."""

import contextlib
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from subprocess import PIPE
from typing import NamedTuple

import imageio_ffmpeg
import mujoco
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mjx_biped.errors import UserError
from mjx_biped.viewing.stage import Stage


class Format(NamedTuple):
    size: tuple[int, int]
    frame_s: float
    smooth: bool  # softened edges cost a GIF far more than the robot does
    encoding: str  # ffmpeg's options


# Few colours and no dithering leave flat areas, which are all that a GIF can compress.
_PALETTE = "split[a][b];[a]palettegen=max_colors=32[p];[b][p]paletteuse=dither=none"
FORMATS = {
    ".mp4": Format((640, 480), 0.04, True, "-c:v libx264 -pix_fmt yuv420p -movflags +faststart"),
    ".gif": Format((360, 300), 0.06, False, f"-filter_complex {_PALETTE}"),
}


def write(stage: Stage, tour: list[np.ndarray], seconds: float, path: Path) -> None:
    """The commands of `tour` share the time. A video that is cut short leaves no file."""
    form = FORMATS[path.suffix.lower()]
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        name = "video" + path.suffix.lower()
        source = "-f rawvideo -pix_fmt rgb24 -s {}x{}".format(*form.size)
        options = f"-v error {source} -r {1 / form.frame_s} -i - {form.encoding} {name}"
        command = [imageio_ffmpeg.get_ffmpeg_exe(), *options.split()]
        with subprocess.Popen(command, cwd=folder, stdin=PIPE, stderr=PIPE) as encoder:
            assert encoder.stdin
            with contextlib.suppress(BrokenPipeError):  # its own message says why
                for picture in _pictures(stage, tour, seconds, form):
                    encoder.stdin.write(picture.tobytes())
            complaint = encoder.communicate()[1].decode(errors="replace")
        if encoder.returncode:
            raise UserError(f"ffmpeg could not write {path}: {complaint}")
        Path(folder, name).replace(path)


def _pictures(
    stage: Stage, tour: list[np.ndarray], seconds: float, form: Format
) -> Iterator[Image.Image]:
    width, height = form.size
    buffer = stage.model.vis.global_
    buffer.offwidth, buffer.offheight = form.size
    stage.model.vis.quality.offsamples = 4 if form.smooth else 0
    camera = mujoco.MjvCamera()
    stage.aim(camera)
    font = ImageFont.load_default(height // 16)
    frames, steps = max(1, round(seconds / form.frame_s)), 0
    with mujoco.Renderer(stage.model, height, width) as renderer:
        for frame in range(frames):
            stage.command = tour[frame * len(tour) // frames]
            while steps < round(frame * form.frame_s / stage.dt_s):
                stage.step()
                steps += 1
            stage.pose(camera)
            renderer.update_scene(stage.data, camera)
            picture = Image.fromarray(renderer.render())
            caption = stage.caption().replace(", ", "\n")
            ImageDraw.Draw(picture).text((height // 30, height // 40), caption, "#202428", font)
            yield picture

"""A robot file: what a builder can measure, and the MJCF that goes with it."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from mjx_biped.errors import UserError, unknown
from mjx_biped.settings.base import (
    Number,
    Positive,
    Range,
    Settings,
    Size,
    check,
    check_version,
    read_text,
    read_toml,
)

VERSION = 1
_PACKAGE = Path(__file__).parents[1]
# Package data in a wheel; beside the package in a checkout.
MODELS = next(p for p in (_PACKAGE / "robot_model", _PACKAGE.parent / "robot_model") if p.is_dir())
PROFILES = {"rds3225": MODELS / "biped.toml", "thesis": MODELS / "thesis.toml"}
CROUCH_RAD = 0.35

Vector = tuple[Number, Number, Number]
Role = Literal["hip_yaw", "hip_roll", "hip_pitch", "knee", "ankle_pitch", "ankle_roll"]


class ServoType(Settings):
    volts: tuple[Positive, ...] = ()  # with none, its one torque and speed hold on any supply
    stall_torque_nm: tuple[Positive, ...]
    no_load_speed_rad_s: tuple[Positive, ...]
    gain_nm_rad: Positive
    armature_kg_m2: Positive
    friction_nm: Size
    dead_band_deg: Size = 0.0
    backlash_deg: Size = 0.0
    pulse_step_deg: Size = 0.0

    @model_validator(mode="after")
    def _one_figure_a_voltage(self) -> Self:
        figures = len(self.volts) or 1
        if not figures == len(self.stall_torque_nm) == len(self.no_load_speed_rad_s):
            raise ValueError("give one stall torque and one speed for each of `volts`")
        if list(self.volts) != sorted(set(self.volts)):
            raise ValueError("`volts` must rise")
        return self


class Payload(Settings):
    name: str = "payload"
    mass_kg: Positive
    position_m: Vector


class Sole(Settings):
    centre_m: Vector
    normal: Vector  # away from the floor
    size_m: tuple[Positive, Positive]  # length and width


class JointUse(Settings):
    """Angles are the imported file's."""

    role: Role | Literal["held", "fixed"]  # both are rigid in simulation; `held` has a servo
    stand_rad: Number = 0.0
    zero_rad: Number = 0.0  # where the leg is straight, and the policy's angle is 0
    sign: Literal[1, -1] | None = None
    range_rad: Range | None = None

    @property
    def walks(self) -> bool:
        return self.role not in ("held", "fixed")


class Layout(Settings):
    """How an imported model is a biped. Vectors are in its axes, with every joint at 0."""

    torso: str
    origin_m: Vector
    forward: Vector
    up: Vector
    soles: dict[str, Sole] = Field(min_length=2, max_length=2)  # by the foot's link
    joints: dict[str, JointUse]


class Robot(Settings):
    version: int = VERSION
    name: str = Field(min_length=1)
    mass_kg: Positive | None = None
    size: Annotated[Number, Field(ge=0.1, le=20)] = 1.0  # leg length over the stock robot's
    supply_v: Positive | None = None
    crouch_rad: Annotated[Number, Field(ge=0, le=1)] = CROUCH_RAD
    leave_out: tuple[str, ...] = ()
    payloads: tuple[Payload, ...] = ()
    servos: dict[str, str]
    servo_types: dict[str, ServoType]
    layout: Layout | None = None
    meshes: str | None = None  # a folder, only for drawing, and only where it can be found
    mjcf: str  # the model's text, so that a run or a policy never depends on another file

    @model_validator(mode="after")
    def _servos_suit_the_supply(self) -> Self:
        for kind in self.servos.values():
            if kind not in self.servo_types:
                raise unknown("servo type", kind, self.servo_types)
            volts = self.servo_types[kind].volts
            if not volts:
                continue
            if self.supply_v is None:
                raise ValueError(f"supply_v is missing, and servo type '{kind}' depends on it")
            if not round(0.8 * volts[0], 6) <= self.supply_v <= volts[-1]:
                raise ValueError(
                    f"supply_v = {self.supply_v:g} is outside the {0.8 * volts[0]:g} to "
                    f"{volts[-1]:g} V that servo type '{kind}' has figures for"
                )
        return self

    @model_validator(mode="after")
    def _one_standing_pose(self) -> Self:
        if self.layout and self.crouch_rad != CROUCH_RAD:
            raise ValueError("an imported robot has no crouch_rad; set each joint's stand_rad")
        return self

    def servo_name(self, joint: str) -> str:
        if joint not in self.servos and "default" not in self.servos:
            raise UserError(f"robot '{self.name}': [servos] names neither '{joint}' nor a default")
        return self.servos.get(joint) or self.servos["default"]


def load_robot(name: str | Path, folder: Path = Path()) -> Robot:
    """A profile by its name, or a robot file by its path from `folder`."""
    path = PROFILES.get(str(name)) or folder / Path(name).expanduser()
    table = read_toml(path)
    check_version(table.get("version", VERSION), VERSION, path)
    model = table.pop("model", None)
    if not isinstance(model, str):
        raise UserError(f"{path}: `model` must name the robot's MJCF file")
    # A copy of biped.toml works anywhere, without a copy of biped.xml beside it.
    stock = not (path.parent / model).exists() and (MODELS / model).exists()
    table["mjcf"] = read_text((MODELS if stock else path.parent) / model)
    if isinstance(table.get("meshes"), str):
        meshes, here = path.parent / table["meshes"], Path.cwd()
        table["meshes"] = str(meshes.relative_to(here) if meshes.is_relative_to(here) else meshes)
    return check(Robot, table, path)

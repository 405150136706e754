"""Puts a passing policy where `deploy/run_policy.py` finds it."""

from pathlib import Path

from biped_runtime import Policy
from mjx_biped import cli, machine, run_folder
from mjx_biped.errors import UserError

ON_THE_ROBOT = {"gyro", "gravity"}


def main() -> int:
    parser = cli.Parser("export", __doc__)
    parser.add_argument("policy", type=Path, metavar="RUN")
    parser.add_argument("--out", type=Path, metavar="FILE", help="default: deploy/policy.npz")
    options = parser.parse_args()
    out = options.out or run_folder.deploy_folder() / run_folder.POLICY
    if out.is_dir():
        out /= run_folder.POLICY
    source = run_folder.policy_path(options.policy)
    policy = Policy.load(source)
    if not policy.about.get("verdict"):  # from a run that was stopped
        machine.prepare(cpu_only=True)
        from mjx_biped.evaluation.judges import judge_for

        policy.about["verdict"] = judge_for(policy.about["task"]).judge(policy)
    if not policy.passed:
        why = cli.command_line("evaluate", options.policy)
        raise UserError(f"{source} failed its test, so it was not exported; to see why: {why}")

    out.parent.mkdir(parents=True, exist_ok=True)
    if out.exists() and not out.samefile(source):
        previous = out.with_name(f"{out.stem}.previous{out.suffix}")
        previous.write_bytes(out.read_bytes())
        print(f"The file that was there is now {previous}")
    policy.save(out)
    print(f"Exported {source} to {out}")
    if lacking := set(policy.sensors) - ON_THE_ROBOT:
        print(f"It needs readings that an IMU cannot give: {', '.join(sorted(lacking))}")
    else:
        print("Next, copy deploy/ to the robot and run there:\n  python3 deploy/run_policy.py")
    return 0


if __name__ == "__main__":
    cli.run(main)

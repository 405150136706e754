"""Judges a policy in C MuJoCo. Exits 0 when it passes, and 1 when it fails."""

import json
import sys
from pathlib import Path

from mjx_biped import cli, machine
from mjx_biped.errors import UserError
from mjx_biped.settings import flags

MOST_EPISODES = 200


def main() -> int:
    parser = cli.Parser("evaluate", __doc__)
    add = parser.add_argument
    add("policy", type=Path, metavar="RUN_OR_POLICY")
    add("--json", action="store_true", help="print one JSON object in place of the tables")
    add("--builds", action="store_true", help="try each way in which a real build differs")
    add("--margins", action="store_true", help="find how much worse a robot it survives")
    add(
        "--episodes",
        type=cli.whole(1, MOST_EPISODES),
        metavar="N",
        help="for each command; default: until clear",
    )
    add("--seed", type=cli.whole(0, 2**31 - 1), metavar="N", help="draws other robots")
    parser.add_command("take the walking test on this command alone")
    add("--rough", action="store_true", help="judge a walk policy on uneven ground too")
    add("--backend", choices=("cpu", "mjx"), default="cpu", help="the thesis score's physics")
    options, overrides = flags.parse_overrides(parser, sys.argv[1:], "randomization.", "pushes.")
    machine.prepare(cpu_only=True)
    from mjx_biped.evaluation import builds, margins, tables
    from mjx_biped.evaluation.judges import TEST_SEED, judge_for
    from mjx_biped.evaluation.policies import open_policy
    from mjx_biped.evaluation.thesis_score import ThesisScore
    from mjx_biped.evaluation.walking_test import WalkingTest
    from mjx_biped.viewing.commands import checked

    policy = open_policy(options.policy, options.robot, overrides.pop("robot", None))
    judge = judge_for(policy.about["task"])
    for name in ("builds", "margins", "rough", "command"):
        if getattr(options, name) and not isinstance(judge, WalkingTest):
            raise UserError(f"--{name} is for policies that take the walking test")
    if options.backend != "cpu":
        if not isinstance(judge, ThesisScore):
            raise UserError("--backend is for the thesis score; other tests are always C MuJoCo's")
        judge = ThesisScore(options.backend)
    if options.command:
        if options.rough or not any(options.command):
            raise UserError("--command is for a level floor, and needs a speed or a turn")
        judge = WalkingTest(checked(policy.interface, options.command)[None])
    elif options.rough:
        judge = judge_for("rough")
    seed = TEST_SEED if options.seed is None else options.seed
    judge = judge.varied(overrides)
    verdict = judge.test(policy, options.episodes, seed)
    if isinstance(judge, WalkingTest):
        if options.builds:
            verdict["builds"] = list(builds.judge_all(judge, policy, seed))
        if options.margins:
            verdict["margins"] = margins.find(judge, policy, seed)

    if options.json:
        print(json.dumps(verdict))
    else:
        console = cli.console()
        tables.print_figures(console, verdict)
        tables.print_grounds(console, verdict)
        if options.builds:
            tables.print_builds(console, verdict["builds"])
        if options.margins:
            tables.print_margins(console, verdict["margins"])
        tables.print_limits(console, judge.limits, verdict)
    return 0 if verdict["passed"] else 1


if __name__ == "__main__":
    cli.run(main)

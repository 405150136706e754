"""Judges a policy in C MuJoCo. Exits 0 when it passes, and 1 when it fails."""

import json
from pathlib import Path

from mjx_biped import cli, machine
from mjx_biped.errors import UserError
from mjx_biped.settings.presets import FOR_THE_ROBOT

MOST_EPISODES = 200


def main() -> int:
    parser = cli.Parser("evaluate", __doc__)
    add = parser.add_argument
    add("policy", type=Path, metavar="RUN_OR_POLICY")
    add("--json", action="store_true", help="print one JSON object in place of the tables")
    add("--margins", action="store_true", help="find how much worse a robot it survives")
    add("--episodes", type=cli.whole(1, MOST_EPISODES), metavar="N", help="for each command")
    add("--seed", type=cli.whole(0, 2**31 - 1), metavar="N", help="draws other robots")
    add("--robot", metavar="FILE", help="judge on this robot, not the one that it trained on")
    add("--rough", action="store_true", help="judge a walk policy on uneven ground too")
    add("--backend", choices=("cpu", "mjx"), default="cpu", help="the thesis score's physics")
    options = parser.parse_args()
    machine.prepare(cpu_only=True)
    from mjx_biped.evaluation import margins, tables, thesis_score
    from mjx_biped.evaluation.judges import judge_for
    from mjx_biped.evaluation.policies import open_policy

    policy = open_policy(options.policy, options.robot)
    judge = judge_for("rough" if options.rough else policy.about["task"])
    for name in ("margins", "rough"):
        if getattr(options, name) and policy.about["task"] not in FOR_THE_ROBOT:
            raise UserError(f"--{name} is for policies that take the walking test")
    seed = judge.TEST_SEED if options.seed is None else options.seed
    episodes = options.episodes or judge.EPISODES
    if options.backend == "cpu":
        verdict = judge.judge(policy, episodes, seed)
    elif judge is thesis_score:
        verdict = thesis_score.judge(policy, episodes, seed, options.backend)
    else:
        raise UserError("--backend is for the thesis score; other tests are always C MuJoCo's")
    if options.margins:
        verdict["margins"] = margins.find(policy, seed)

    if options.json:
        print(json.dumps(verdict))
    else:
        console = cli.console()
        tables.print_figures(console, verdict)
        tables.print_grounds(console, verdict)
        if options.margins:
            tables.print_margins(console, verdict["margins"])
        tables.print_limits(console, judge.LIMITS, verdict)
    return 0 if verdict["passed"] else 1


if __name__ == "__main__":
    cli.run(main)

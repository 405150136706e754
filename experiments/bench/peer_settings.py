"""The peers' settings. docs/speed.md says how far they are tuned."""

from typing import Any, NamedTuple

NAMES = {"ppo": "Brax PPO", "sac": "Brax SAC"}


class Peer(NamedTuple):
    brax: dict[str, Any]  # arguments of Brax's `train`
    actor_layers: tuple[int, ...]
    critic_layers: tuple[int, ...]
    noise: float | None  # the actor's spread at the start; None leaves Brax's initialization
    epoch_steps: int  # between chances to be judged; a whole number of Brax's training steps
    schedule_steps: float = 1e6  # see `PeerEnv`

    def but(self, **changes: Any) -> "Peer":
        own = {name: changes.pop(name) for name in self._fields if name in changes}
        return self._replace(brax=self.brax | changes, **own)


PLAYGROUND = {
    "ppo": Peer(
        {
            "num_envs": 8192,
            "unroll_length": 20,
            "num_minibatches": 32,
            "batch_size": 256,
            "num_updates_per_batch": 4,
            "discounting": 0.97,
            "learning_rate": 3e-4,
            "entropy_cost": 0.005,
            "clipping_epsilon": 0.2,
            "max_grad_norm": 1.0,
        },
        actor_layers=(512, 256, 128),
        critic_layers=(512, 256, 128),
        noise=None,
        epoch_steps=163_840,
    ),
    "sac": Peer(
        {
            "num_envs": 128,
            "batch_size": 512,
            "grad_updates_per_step": 8,
            "discounting": 0.99,
            "learning_rate": 1e-3,
            "min_replay_size": 8192,
            "max_replay_size": 4_194_304,
        },
        actor_layers=(256, 256),
        critic_layers=(256, 256),
        noise=None,
        epoch_steps=1024,
    ),
}


SMALL = {"actor_layers": (128, 128), "critic_layers": (128, 128)}
PPO = {
    "noise": 0.25,
    "learning_rate": 1e-3,
    "learning_rate_schedule": "ADAPTIVE_KL",
    "desired_kl": 0.02,
    "discounting": 0.96,
    "gae_lambda": 0.9,
    "entropy_cost": 0.002,
}
SAC = {"noise": 0.25, "discounting": 0.97, "tau": 0.05, "reward_scaling": 100}
CPU = {
    "ppo": PLAYGROUND["ppo"].but(
        **PPO | SMALL,
        num_envs=256,
        batch_size=16,
        num_minibatches=16,
        num_updates_per_batch=3,
        epoch_steps=10_240,
    ),
    "sac": PLAYGROUND["sac"].but(
        **SAC | SMALL,
        batch_size=256,
        grad_updates_per_step=2,
        max_replay_size=3_000_000,  # once it is full, Brax moves all of it at every step
        epoch_steps=4096,
    ),
}
# Playground's sizes with what helped on a CPU. Not tuned on an accelerator.
ACCELERATOR = {
    "ppo": PLAYGROUND["ppo"].but(**PPO, schedule_steps=2e7),
    "sac": PLAYGROUND["sac"].but(**SAC, num_envs=1024, epoch_steps=32_768, schedule_steps=4e6),
}
CPU_FLAT = CPU | {
    "ppo": CPU["ppo"].but(
        noise=0.2,
        learning_rate=5e-4,
        learning_rate_schedule=None,
        discounting=0.97,
        entropy_cost=0.0,
        num_envs=128,
        num_minibatches=8,
        num_updates_per_batch=5,
        schedule_steps=6e6,
    )
}


def tuned(name: str, task: str, accelerated: bool) -> Peer:
    return (ACCELERATOR if accelerated else CPU_FLAT if task == "flat" else CPU)[name]

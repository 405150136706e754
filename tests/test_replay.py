import jax
import numpy as np
import pytest

from mjx_biped.agents import observation, replay
from mjx_biped.agents.observation import Observation
from mjx_biped.agents.replay import Timestep

ROBOTS, SLOTS, GAMMA = 3, 23, 0.9


def play(rng, length):
    """One robot's rows, each with the list of its episode's frames so far."""
    rows, frames, last = [], [], False
    while len(rows) < length:
        frames = [*frames, rng.normal(size=2)]
        ending = (
            None if last else rng.choice([None, "fall", "limit", "nan"], p=[0.7, 0.1, 0.1, 0.1])
        )
        mask = not last and ending != "nan"
        rows.append(
            {"frames": frames, "reward": rng.normal(), "terminated": ending == "fall", "mask": mask}
        )
        last = ending in ("fall", "limit")
        frames = frames if mask else []
    return rows


def fill(seed, length):
    rng = np.random.default_rng(seed)
    robots = [play(rng, length) for _ in range(ROBOTS)]
    memory = None
    for t, now in enumerate(zip(*robots, strict=True)):
        where = np.float32([[t, robot] for robot in range(ROBOTS)])
        row = Timestep(
            np.float32([x["frames"][-1] for x in now]),
            where,
            where,
            np.int32([len(x["frames"]) - 1 for x in now]),
            where,
            *(np.array([x[name] for x in now]) for name in ("reward", "terminated", "mask")),
        )
        row = row._replace(reward=np.float32(row.reward))
        memory = jax.jit(replay.add)(memory or replay.empty(row, SLOTS), row)
    return robots, memory


def naive(rows, t, n_step):
    reward, discount = 0.0, 1.0
    for _ in range(n_step):
        if not rows[t]["mask"]:
            break
        reward += discount * rows[t]["reward"]
        discount *= 0 if rows[t]["terminated"] else GAMMA
        t += 1
    return reward, discount, t


def padded(frames, history):
    return ([frames[0]] * history + frames)[-history:]


@pytest.mark.parametrize(("n_step", "history"), [(1, 1), (3, 4), (5, 2)])
@pytest.mark.parametrize("length", [15, SLOTS, 61])
def test_matches_a_naive_reference_across_episode_ends_and_the_write_pointer(
    n_step, history, length
):
    robots, memory = fill(length + n_step, length)
    sample = jax.jit(replay.sample, static_argnums=(2, 3, 4))
    batch = jax.device_get(sample(memory, jax.random.PRNGKey(0), 1000, n_step, history, GAMMA))
    times = batch.action[:, 0]
    assert set(times) == set(range(max(0, length - SLOTS) + history - 1, length - n_step))
    assert {0.0} < set(batch.discount)
    for i, (t, robot) in enumerate(np.int32(batch.action)):
        rows = robots[robot]
        assert batch.weight[i] == rows[t]["mask"]
        reward, discount, end = naive(rows, t, n_step)
        assert (batch.reward[i], batch.discount[i]) == pytest.approx((reward, discount), abs=1e-5)
        assert batch.next_observation.context[i].tolist() == [end, robot]
        for seen, row in ((batch.observation, rows[t]), (batch.next_observation, rows[end])):
            assert np.allclose(seen.history[i], padded(row["frames"], history))


def test_a_replay_too_short_for_one_return_gives_no_weight():
    _, memory = fill(0, 3)
    assert not replay.sample(memory, jax.random.PRNGKey(0), 50, 3, 2, GAMMA).weight.any()


def test_half_of_a_batch_is_mirrored():
    _, memory = fill(0, 15)
    batch = replay.sample(memory, jax.random.PRNGKey(0), 6, 1, 2, GAMMA)
    swap = np.array([1, 0]), np.array([-1.0, -1.0])
    mirrored = replay.mirror_half(batch, Observation(swap, swap, swap), swap)
    for field in ("observation", "action", "next_observation"):
        pairs = (jax.tree.leaves(getattr(x, field)) for x in (batch, mirrored))
        for before, after in zip(*pairs, strict=True):
            assert np.array_equal(after[:3], -before[:3, ..., ::-1])
            assert np.array_equal(after[3:], before[3:])


def test_running_moments_are_those_of_all_observations_and_their_mirror_images():
    data = np.random.default_rng(0).normal([1, 5, 2], [1, 2, 3], (20, 8, 3)).astype(np.float32)
    mirror = np.array([1, 0, 2]), np.array([1.0, 1.0, -1.0])
    statistics = observation.no_statistics(Observation(data[0], data[0], data[0]))
    for x in data:
        seen, mirrors = Observation(x[:, None], x, x), Observation(mirror, mirror, mirror)
        statistics = observation.update_statistics(statistics, seen, mirrors)
    both = np.concatenate([data, data[..., [1, 0, 2]] * [1, 1, -1]]).reshape(-1, 3)
    assert np.allclose(statistics.mean.history, both.mean(0), atol=1e-4)
    assert np.allclose(statistics.variance.privileged, both.var(0), rtol=1e-4)

"""D4PG: DDPG with a categorical critic.

Barth-Maron et al., "Distributed Distributional Deterministic Policy Gradients", 2018.
"""

from functools import partial

from mjx_biped.agents import critics, ddpg

CRITIC = critics.Categorical()

init = partial(ddpg.init, critic=CRITIC)
act = ddpg.act
update = partial(ddpg.update, critic=CRITIC)

"""The one sampler of the Gibbs measure, behind wells, profiles, posterior means, searches and rare events.

It serves measurements and is not the user's chain, so it may use any move that leaves the measure invariant.

- `sampler` runs independent `ladders` of replicas at the `temperatures` that it needs, under `weights` on
  the levels, which `reweighting` undoes.
- `landmarks` looks through observed data for deep states, starting from their strongest `couplings`.
- `compound` moves carry replicas in and out of those states.
- `trust` says when the samples can be believed.
- `listing` takes the sampler's place wherever the states can be enumerated.
"""

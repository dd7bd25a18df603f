# The `open_more` recipe, made for a GPU. It starts from the result of `open`, given with --init.
network: {width: 16, blocks: [0, 1, 1, 2, 1, 1, 0], levels: fenced}
optimizer: muon
muon_gain: 4
weight_decay: 0.03
warmup_steps: 40
average: 0.998
seed: 1
loss: rms
ssim_weight: 0.15
guard_share: 0.12
simulated: 1
fittings: 0.2
validate_every: 2000
stages:
  - batches: ["32@128 twice", "48@128", "32@128 twice", "10@256 twice"]
    steps: 12000
    rate: [1.5e-3, 1.0e-5]
    steadiness: 2
    validation_size: 128

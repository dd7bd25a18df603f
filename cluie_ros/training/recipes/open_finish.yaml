# The last part of the `open` weights' recipe; it starts from the result of `open_steady`, given with --init.
network: {width: 16, blocks: [0, 1, 1, 2, 1, 1, 0], levels: fenced}
optimizer: muon
muon_gain: 4
weight_decay: 0.03
warmup_steps: 10
average: 0.98
seed: 6
loss: rms
ssim_weight: 0.15
guard_share: 0.12
simulated: 1
fittings: 0.2
validate_every: 1000
stages:
  - batches: ["8@64 + 4@64 twice", "8@64 + 1@128 twice", "2@128 + 4@64 twice"]
    steps: 280
    rate: [2.0e-4, 1.0e-5]
    steadiness: 6
    validation_size: 128

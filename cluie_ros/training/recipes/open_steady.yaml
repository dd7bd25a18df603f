# The third part of the `open` weights' recipe, which charges more when a fitting moves the rest of the picture.
# It starts from the result of `open_more`, given with --init.
network: {width: 16, blocks: [0, 1, 1, 2, 1, 1, 0], levels: fenced}
optimizer: muon
muon_gain: 4
weight_decay: 0.03
warmup_steps: 40
average: 0.995
seed: 4
loss: rms
ssim_weight: 0.15
guard_share: 0.12
simulated: 1
fittings: 0.2
validate_every: 800
stages:
  - batches: ["8@64 + 4@64 twice", "8@64 + 1@128 twice", "2@128 + 4@64 twice"]
    steps: 9600
    rate: [8.0e-4, 1.0e-5]
    steadiness: 4
    validation_size: 128

# The `open` weights: a small layout, trained from scratch on simulated pairs alone.
network: {width: 16, blocks: [0, 1, 1, 2, 1, 1, 0], levels: fenced}
optimizer: muon
muon_gain: 4
weight_decay: 0.03
warmup_steps: 40
average: 0.995
loss: rms
ssim_weight: 0.15
guard_share: 0.12
simulated: 1
fittings: 0.2
validate_every: 500
stages:
  - batches: ["8@64 + 4@64 twice", "8@64 + 1@128 twice"]
    steps: 3500
    rate: [2.0e-3, 1.0e-3]
    steadiness: 1
    validation_size: 128
  - batches: ["3@128 + 4@64 twice", "6@64 + 2@128 twice", "1@256 + 4@64 twice", "6@64 + 2@128 twice"]
    steps: 2500
    rate: [1.0e-3, 1.0e-5]
    steadiness: 2
    validation_size: 128

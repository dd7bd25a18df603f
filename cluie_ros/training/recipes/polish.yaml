# The fourth part of the `research` weights' recipe; it starts from the result of `research`, given with --init.
# It has fewer simulated pairs, and every step holds an image beside its twin with a fitting.
network: {levels: fenced}
optimizer: muon
muon_gain: 4
weight_decay: 0.03
warmup_steps: 20
average: 0.99
seed: 1
loss: rms
ssim_weight: 0.4
guard_share: 0.07
simulated: 0.12
fittings: 0.1
sources:
  uieb: {share: 0.42, crop: 0.8, degrade: 0.25, restrain: true}
  lsui: {restrain: true}
validate_every: 150
stages:
  - batches: ["1@128 twice + 8@64", "2@128 + 4@64 twice", "1@128 twice + 2@128", "1@256 + 3@64 twice"]
    steps: 1000
    rate: [2.5e-4, 1.0e-5]
    steadiness: 3
    lamps: 0.06
    validation_size: 128

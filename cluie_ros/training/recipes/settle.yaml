# The last part of the `research` weights' recipe; it starts from the result of `polish`, given with --init.
# It sees larger images, and half of every step goes to twins with and without a fitting.
network: {levels: fenced}
optimizer: muon
muon_gain: 4
weight_decay: 0.03
warmup_steps: 20
average: 0.995
seed: 2
loss: rms
ssim_weight: 0.5
guard_share: 0.07
simulated: 0.12
fittings: 0.1
bfloat16: true
sources:
  uieb: {share: 0.42, crop: 0.9, degrade: 0.25, restrain: true}
  lsui: {restrain: true}
validate_every: 425
stages:
  - batches: ["1@256 + 2@128 twice", "4@128 + 8@64 twice", "1@256 + 2@128 twice", "16@64 + 2@128 twice"]
    steps: 3400
    rate: [4.0e-4, 1.0e-5]
    steadiness: 2.5
    lamps: 0.1

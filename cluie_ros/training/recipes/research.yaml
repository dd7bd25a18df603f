# The third part of the `research` weights' recipe; it starts from the result of `finish`, given with --init.
# Here they take on the fenced levels.
network: {levels: fenced}
optimizer: muon
muon_gain: 4
weight_decay: 0.03
warmup_steps: 20
average: 0.99
loss: rms
ssim_weight: 0.4
guard_share: 0.08
simulated: 0.25
fittings: 0.15
sources:
  uieb: {share: 0.48, crop: 0.8, degrade: 0.2, restrain: true}
  lsui: {restrain: true}
validate_every: 200
stages:
  - batches: ["6@64 + 2@64 twice", "1@128 + 3@64 twice", "6@64 + 1@128 twice"]
    steps: 663
    rate: [6.0e-4, 4.62e-04]
    steadiness: 1.5
    validation_size: 128
  - batches: ["12@64", "2@128 + 2@64 twice", "8@64 + 1@128", "4@64 + 1@128 twice"]
    steps: 1300
    rate: [5.0e-4, 2.5e-4]
    steadiness: 0.6
    lamps: 0.12
    validation_size: 128
  - batches: ["6@64 + 1@128 twice", "3@128 + 2@64 twice", "1@256 + 2@64 twice", "8@64 + 2@128"]
    steps: 700
    rate: [2.5e-4, 1.0e-5]
    steadiness: 1.5
    lamps: 0.12
    validation_size: 128

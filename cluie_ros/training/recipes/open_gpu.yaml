# The `open` recipe, sized for a GPU. Give --init open to go on from the shipped weights.
network: {width: 16, blocks: [0, 1, 1, 2, 1, 1, 0], levels: fenced}
optimizer: muon
muon_gain: 4
weight_decay: 0.03
warmup_steps: 40
seed: 1
average: 0.998
loss: rms
ssim_weight: 0.25
chroma_weight: 1
contrast_weight: 3
empty_water_weight: 14
guard_share: 0.1
simulated: 1
fittings: 0.2
validate_every: 2000
stages:
  - batches: ["32@128 twice", "48@128", "32@128 twice", "10@256 twice"]
    steps: 12000
    rate: [1.5e-3, 1.0e-5]
    steadiness: 4
    validation_size: 128

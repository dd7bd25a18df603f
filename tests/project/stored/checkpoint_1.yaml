network: {width: 8, blocks: [1, 0, 0, 0, 0, 0, 0], levels: {}}
stages:
  - {batches: [2@16], steps: 3, rate: [1e-2, 1e-2], validation_size: 16}

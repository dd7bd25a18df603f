# Each channel is a * red + b * green + c * blue + d, on colours from 0 to 1.
format: cluie_ros colour map
version: 1
red: [0.953378, 1.277430, 0.161842, -0.438598]
green: [-0.064952, 1.925899, 0.364397, -0.607581]
blue: [-0.207703, 0.510418, 2.291345, -0.703082]

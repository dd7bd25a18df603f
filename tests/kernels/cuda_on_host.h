// Lets a host compiler build plugins/cuda as it is: include this first, and link cuda_on_host.cpp.
// Blocks run one after another, so it shows wrong sums, overruns and missing barriers, but no race between blocks.
#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <utility>

#undef __shared__
#undef __launch_bounds__
#define __shared__ static
#define __launch_bounds__(...)

extern uint3 threadIdx, blockIdx;
extern dim3 gridDim;

void __syncthreads();
void run_grid(dim3 grid, dim3 block, const std::function<void()>& thread);
void enqueue(std::function<void()> launch);  // counts it, and runs it or adds it to the graph being captured

template <class T>
T atomicAdd(T* at, T value) { return std::exchange(*at, *at + value); }
template <class T>
T atomicMin(T* at, T value) { return std::exchange(*at, T(std::min(*at, value))); }
template <class T>
T atomicMax(T* at, T value) { return std::exchange(*at, T(std::max(*at, value))); }
template <class T>
T atomicExch(T* at, T value) { return std::exchange(*at, value); }
template <class T>
T atomicCAS(T* at, T expected, T value) { return std::exchange(*at, T(*at == expected ? value : *at)); }

inline unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }
inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }

namespace cluie {

template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), dim3 grid, dim3 block, cudaStream_t, Arguments... arguments) {
  enqueue([=] { run_grid(grid, block, [&] { kernel(arguments...); }); });
}

template <class Kernel>
int resident_blocks(Kernel, int) { return 3; }

// Every block ends a phase before any begins the next, as the barrier across a real grid sees to.
template <class Phases>
bool launch_together(void (*kernel)(Phases, int, int, int), int blocks, int threads, cudaStream_t, Phases phases, int batch,
                     int count) {
  if (std::getenv("CUDA_ON_HOST_REFUSE")) return false;
  for (int phase = 0; phase < count; ++phase) {
    const bool leaves_room_unused = blocks < resident_blocks(kernel, threads) && blocks < phases.blocks(phase) * batch;
    if (leaves_room_unused) std::abort();
  }
  enqueue([=] {
    for (int phase = 0; phase < count; ++phase) run_grid(blocks, threads, [&] { kernel(phases, batch, phase, phase + 1); });
  });
  return true;
}

}  // namespace cluie

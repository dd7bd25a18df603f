// Several kernels as one cooperative launch, with a barrier across the grid between them.
//
// A `Phases` has kCount, blocks(phase): the blocks that it needs for one image, and run(phase, Block).
#pragma once

#include <cstdlib>

#include "device.cuh"

#ifdef __CUDACC__
#include <cooperative_groups.h>
#endif

namespace cluie {

constexpr int kTokenThreads = 128;  // a thread a token

// A block's place in a phase. A real block takes several in turn.
struct Block {
  int index, image;

  __device__ int token() const { return index * kTokenThreads + threadIdx.x; }
};

template <class Phases>
__global__ void __launch_bounds__(kTokenThreads) run_phases(Phases phases, int batch, int first, int end) {
  for (int phase = first; phase < end; ++phase) {
#ifdef __CUDACC__
    if (phase > first) cooperative_groups::this_grid().sync();
#endif
    const int across = phases.blocks(phase);
    for (long long i = blockIdx.x; i < 1LL * across * batch; i += gridDim.x) {
      phases.run(phase, Block{int(i % across), int(i / across)});
      __syncthreads();  // before its shared memory is used again
    }
  }
}

#ifdef __CUDACC__  // the tests bring their own
// A cooperative launch takes no more blocks than the device runs at once. Gives 0 if it has no such launches.
template <class Kernel>
int resident_blocks(Kernel kernel, int threads) {
  int device = 0, able = 0, processors = 0, each = 0;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&able, cudaDevAttrCooperativeLaunch, device);
  cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, device);
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel, threads, 0);
  return able ? processors * each : 0;
}

// Whether the driver took it. One under MPS, or with a part of a GPU, may refuse what the device says it can do.
template <class Phases>
bool launch_together(void (*kernel)(Phases, int, int, int), int blocks, int threads, cudaStream_t stream, Phases phases,
                     int batch, int count) {
  int first = 0;
  void* arguments[] = {&phases, &batch, &first, &count};
  if (cudaLaunchCooperativeKernel(reinterpret_cast<void*>(kernel), blocks, threads, arguments, 0, stream) == cudaSuccess) return true;
  cudaGetLastError();  // or the launches that take its place would be blamed
  return false;
}
#endif

// With CLUIE_SEPARATE_LAUNCHES set, or on a device that needs it, each phase is a launch of its own.
template <class Phases>
void launch_phases(const Phases& phases, int batch, cudaStream_t stream) {
  constexpr int kMostBlocks = 1 << 20;
  const auto kernel = run_phases<Phases>;
  const auto blocks = [&](int phase) {
    const long long all = 1LL * phases.blocks(phase) * batch;
    return all < kMostBlocks ? int(all) : kMostBlocks;
  };
  const int resident = std::getenv("CLUIE_SEPARATE_LAUNCHES") ? 0 : resident_blocks(kernel, kTokenThreads);
  if (resident) {
    int largest = 0;
    for (int phase = 0; phase < Phases::kCount; ++phase) largest = blocks(phase) > largest ? blocks(phase) : largest;
    if (launch_together(kernel, lesser(resident, largest), kTokenThreads, stream, phases, batch, Phases::kCount)) return;
    setenv("CLUIE_SEPARATE_LAUNCHES", "1", 1);  // for later launches, and for the engine's record
  }
  for (int phase = 0; phase < Phases::kCount; ++phase) {
    launch(kernel, blocks(phase), kTokenThreads, stream, phases, batch, phase, phase + 1);
  }
}

}  // namespace cluie

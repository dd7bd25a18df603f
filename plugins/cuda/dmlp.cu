// DMLP in two launches: the dark response and its range, and then Eq. 10, 14 and 15 fused.
#include "device.cuh"

namespace cluie {
namespace {

constexpr int kSide = 16;  // of a block's tile of the dark response
constexpr int kChannels = 32, kRows = 8, kStrip = 8;  // a block convolves so many channels, rows and columns

struct Pixels {
  int height, width, channels;

  __device__ bool holds(int y, int x) const { return y >= 0 && y < height && x >= 0 && x < width; }
  __device__ size_t token(int y, int x) const { return (size_t(blockIdx.y) * height + y) * width + x; }
};

// The extremes as integers that grow with the distance from the other end, so both start at 0 for atomicMax.
struct Range {
  unsigned lowest, highest;
};

__device__ unsigned ordered(float value) {
  const unsigned bits = __float_as_uint(value);
  return bits >> 31 ? ~bits : bits | 0x80000000u;
}

__device__ float unordered(unsigned key) { return __uint_as_float(key >> 31 ? key & 0x7fffffffu : ~key); }

struct Workspace {
  Range* ranges;  // of each tile, so that none needs clearing first
  int tiles;      // an image
  float* dark;
  size_t bytes;

  Workspace(void* memory, int batch, int height, int width) {
    Arena arena(memory);
    tiles = ceil_div(height, kSide) * ceil_div(width, kSide);
    ranges = arena.take<Range>(size_t(batch) * tiles);
    dark = arena.take<float>(size_t(batch) * height * width);
    bytes = arena.used();
  }
};

// Eq. 12 and 13.
template <class T>
__global__ void __launch_bounds__(kSide* kSide) dark_response(const T* __restrict__ x, Pixels image, Workspace work) {
  constexpr int kHalo = kSide + 2, kTeam = 8;  // so many neighbouring threads read one token, a whole sector at a time
  __shared__ float partial[kHalo * kHalo][kTeam + 1], minima[kHalo][kHalo];
  __shared__ Range range;
  const int across = ceil_div(image.width, kSide);
  const int top = blockIdx.x / across * kSide, left = blockIdx.x % across * kSide;
  if (threadIdx.x == 0) range = {0, 0};
  const int member = threadIdx.x % kTeam;
  for (int i = threadIdx.x / kTeam; i < kHalo * kHalo; i += kSide * kSide / kTeam) {
    const int row = top + i / kHalo - 1, column = left + i % kHalo - 1;
    float lowest = 0;
    if (image.holds(row, column)) {
      const T* token = x + image.token(row, column) * image.channels;
      lowest = read(token + lesser(member, image.channels - 1));
      for (int c = member + kTeam; c < image.channels; c += kTeam) lowest = fminf(lowest, read(token + c));
    }
    partial[i][member] = lowest;
  }
  __syncthreads();
  for (int i = threadIdx.x; i < kHalo * kHalo; i += kSide * kSide) {
    float lowest = partial[i][0];
    for (int other = 1; other < kTeam; ++other) lowest = fminf(lowest, partial[i][other]);
    minima[i / kHalo][i % kHalo] = lowest;
  }
  __syncthreads();
  const int v = threadIdx.x / kSide, u = threadIdx.x % kSide;
  if (image.holds(top + v, left + u)) {
    float sum = 0;
    int count = 0;
    for (int i = 0; i < 9; ++i) {
      sum += minima[v + i / 3][u + i % 3];
      count += image.holds(top + v + i / 3 - 1, left + u + i % 3 - 1);
    }
    work.dark[image.token(top + v, left + u)] = sum / count;
    atomicMax(&range.lowest, ~ordered(sum / count));
    atomicMax(&range.highest, ordered(sum / count));
  }
  __syncthreads();
  if (threadIdx.x == 0) work.ranges[size_t(blockIdx.y) * work.tiles + blockIdx.x] = range;
}

// A thread keeps a strip of one channel in registers, and a warp reads whole tokens.
template <class T, int kWindow>
__global__ void __launch_bounds__(kChannels* kRows)
    propagate(const T* __restrict__ x, const float* __restrict__ weight, const float* __restrict__ scale,
              Pixels image, Workspace work, T* __restrict__ out) {
  constexpr int kTaps = kWindow * kWindow, kReach = kWindow / 2;
  __shared__ float taps[kChannels * kTaps];  // an odd count a channel, so the lanes meet in no bank
  const int first_channel = blockIdx.z * kChannels, channels = lesser(kChannels, image.channels - first_channel);
  for (int i = threadIdx.x; i < channels * kTaps; i += kChannels * kRows) taps[i] = weight[first_channel * kTaps + i];
  __shared__ Range range;
  if (threadIdx.x == 0) range = {0, 0};
  __syncthreads();
  if (threadIdx.x < kChannels) {  // one warp, so that few meet at the atomics
    Range own{0, 0};
    for (int tile = threadIdx.x; tile < work.tiles; tile += kChannels) {
      const Range other = work.ranges[size_t(blockIdx.y) * work.tiles + tile];
      own = {other.lowest > own.lowest ? other.lowest : own.lowest, other.highest > own.highest ? other.highest : own.highest};
    }
    atomicMax(&range.lowest, own.lowest);
    atomicMax(&range.highest, own.highest);
  }
  __syncthreads();

  const int across = ceil_div(image.width, kStrip), lane = threadIdx.x % kChannels;
  const int row = blockIdx.x / across * kRows + threadIdx.x / kChannels, left = blockIdx.x % across * kStrip;
  if (lane >= channels || row >= image.height) return;
  const auto at = [&](int y, int column) { return image.token(y, column) * image.channels + first_channel + lane; };
  float sums[kStrip] = {};
#pragma unroll
  for (int dy = 0; dy < kWindow; ++dy) {
    float line[kStrip + kWindow - 1];
#pragma unroll
    for (int i = 0; i < kStrip + kWindow - 1; ++i) {
      const int y = row + dy - kReach, column = left + i - kReach;
      line[i] = image.holds(y, column) ? read(x + at(y, column)) : 0.f;
    }
#pragma unroll
    for (int i = 0; i < kWindow * kStrip; ++i) {
      sums[i % kStrip] += taps[lane * kTaps + dy * kWindow + i / kStrip] * line[i % kStrip + i / kStrip];
    }
  }
  const float lowest = unordered(~range.lowest), inverse_range = 1.f / (unordered(range.highest) - lowest + 1e-6f);
#pragma unroll
  for (int i = 0; i < kStrip; ++i) {
    if (left + i >= image.width) break;
    const float modulation = 1.f - (work.dark[image.token(row, left + i)] - lowest) * inverse_range;
    write(out + at(row, left + i), read(x + at(row, left + i)) + *scale * modulation * sums[i]);
  }
}

}  // namespace
}  // namespace cluie

using namespace cluie;

size_t cluie_cuda_dmlp_workspace(int batch, int height, int width) {
  return Workspace(nullptr, batch, height, width).bytes;
}

int cluie_cuda_dmlp(const void* x, const float* weight, const float* scale, int batch, int height, int width,
                    int channels, int window, int half, void* out, void* workspace, cudaStream_t stream) {
  if (!fits(batch, height, width, channels) || (window != 3 && window != 5 && window != 7)) return cudaErrorInvalidValue;
  const Workspace work(workspace, batch, height, width);
  const Pixels image{height, width, channels};
  return with_type(half, [&](auto* type) {
    using T = std::remove_pointer_t<decltype(type)>;
    const T* features = static_cast<const T*>(x);
    launch(dark_response<T>, dim3(work.tiles, batch), kSide * kSide, stream, features, image, work);
    const dim3 strips(ceil_div(height, kRows) * ceil_div(width, kStrip), batch, ceil_div(channels, kChannels));
    launch(window == 3 ? propagate<T, 3> : window == 5 ? propagate<T, 5> : propagate<T, 7>, strips, kChannels * kRows,
           stream, features, weight, scale, image, work, static_cast<T*>(out));
  });
}

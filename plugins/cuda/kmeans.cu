// Steps 1 and 2 of the reorder contract. One function serves every round: it labels its tokens by the centres
// that the round before summed up, and adds them to this round's sums.
#include "reorder.cuh"

namespace cluie {
namespace {

constexpr int kSampleTarget = 1024;
constexpr int kTile = 32;  // channels in shared memory at once
constexpr int kGroups = kTokenThreads / kTile;

struct Sample {
  int stride, columns, count;

  __host__ __device__ Sample(int height, int width, int stride)
      : stride(stride), columns(ceil_div(width, stride)), count(columns * ceil_div(height, stride)) {}
};

template <int kClusters>
struct Shared {
  float features[kTokenThreads][kTile + 1];
  alignas(16) float directions[kTile][kClusters];
  float offsets[kTile][kClusters];
  float sums[kGroups][kClusters][kTile];
  float scales[kTokenThreads];
  int tokens[kTokenThreads], labels[kTokenThreads];
  int sources[kClusters];  // the round that last gave each cluster a member, or -1
  float shares[kClusters];  // turns that round's sums into a mean
  int counts[kClusters];
};

// A warp reads a token's channels together.
template <class T, int kClusters>
__device__ void stage_features(const T* x, int channels, int first_channel, int count, Shared<kClusters>& shared) {
  const int c = threadIdx.x % kTile;
#pragma unroll 8
  for (int i = threadIdx.x / kTile; i < kTokenThreads; i += kGroups) {
    const bool held = i < count && first_channel + c < channels;
    shared.features[i][c] = held ? read(x + size_t(shared.tokens[i]) * channels + first_channel + c) : 0.f;
  }
}

// But for a term shared by all, a cluster's squared distance from z is the sum of offset + z direction.
// Both are measured from centre 0, so that centres close together are still told apart in FP32.
template <int kClusters>
__device__ void stage_centres(const Trajectory& work, int first_channel, Shared<kClusters>& shared) {
  for (int i = threadIdx.x; i < kTile * kClusters; i += kTokenThreads) {
    const int k = i / kTile, c = first_channel + i % kTile;
    const auto centre = [&](int cluster) {
      if (c >= work.channels || shared.sources[cluster] < 0) return 0.f;
      const Total sum = work.sums[size_t(shared.sources[cluster] * work.clusters + cluster) * work.channels + c];
      return static_cast<long long>(sum) * shared.shares[cluster];
    };
    const float own = centre(k), origin = centre(0);
    shared.directions[i % kTile][k] = 2 * (origin - own);
    shared.offsets[i % kTile][k] = (own - origin) * (own + origin);
  }
}

// Gives this thread's token's nearest centre, and leaves its 1 / norm in `scales`.
template <class T, int kClusters>
__device__ int nearest_centre(const T* x, const Trajectory& work, int count, Shared<kClusters>& shared) {
  float squares = 0, dots[kClusters] = {}, offsets[kClusters] = {};
  for (int first = 0; first < work.channels; first += kTile) {
    __syncthreads();
    stage_features(x, work.channels, first, count, shared);
    stage_centres(work, first, shared);
    __syncthreads();
    for (int c = 0; c < lesser(kTile, work.channels - first); ++c) {
      const float value = shared.features[threadIdx.x][c];
      squares += value * value;
#pragma unroll
      for (int k = 0; k < kClusters; ++k) dots[k] += value * shared.directions[c][k], offsets[k] += shared.offsets[c][k];
    }
  }
  const float scale = shared.scales[threadIdx.x] = 1.f / (sqrtf(squares) + 1e-6f);
  int best = 0;
  float best_distance = 0;  // cluster 0's, as it is the origin
#pragma unroll
  for (int k = 1; k < kClusters; ++k) {
    const float distance = offsets[k] + dots[k] * scale;
    if (shared.sources[k] >= 0 && distance < best_distance) best = k, best_distance = distance;
  }
  return best;
}

template <class T, int kClusters>
__device__ void add_to_sums(const T* x, const Trajectory& work, int round, int count, Shared<kClusters>& shared) {
  const int c = threadIdx.x % kTile, group = threadIdx.x / kTile;
  for (int first = 0; first < work.channels; first += kTile) {
    __syncthreads();
    if (work.channels > kTile) stage_features(x, work.channels, first, count, shared);  // else they are still there
    for (int k = 0; k < kClusters; ++k) shared.sums[group][k][c] = 0;
    __syncthreads();
    for (int i = group; i < count; i += kGroups) {
      // Centres are means of normalised tokens (Eq. 2), and prototypes of plain ones (Eq. 4).
      shared.sums[group][shared.labels[i]][c] += shared.features[i][c] * (round == kFinalRound ? 1.f : shared.scales[i]);
    }
    __syncthreads();
    for (int k = group; k < work.clusters && first + c < work.channels; k += kGroups) {
      if (shared.counts[k] == 0) continue;
      float sum = 0;
      for (int g = 0; g < kGroups; ++g) sum += shared.sums[g][k][c];
      atomicAdd(&work.sums[size_t(round * work.clusters + k) * work.channels + first + c], Total(llrintf(sum * kFixedPoint)));
    }
  }
}

template <class T, int kClusters>
__device__ void cluster_round(const T* x, const Trajectory& work, Sample sample, int round, Block block) {
  __shared__ Shared<kClusters> shared;
  x += size_t(block.picture) * work.tokens() * work.channels;
  const int thread = threadIdx.x, index = block.token(), count = lesser(kTokenThreads, sample.count - (index - thread));
  if (thread < count) shared.tokens[thread] = (index / sample.columns * work.width + index % sample.columns) * sample.stride;
  if (thread < kClusters) {
    int source = thread < work.clusters ? round - 1 : -1;
    while (source >= 0 && work.counts[source * work.clusters + thread] == 0) --source;  // an emptied one keeps its centre
    shared.sources[thread] = source;
    shared.shares[thread] = source < 0 ? 0.f : 1.f / (kFixedPoint * work.counts[source * work.clusters + thread]);
    shared.counts[thread] = 0;
  }
  const int nearest = nearest_centre(x, work, count, shared);
  if (thread < count) {
    const int label = shared.labels[thread] = round == 0 ? 1LL * index * work.clusters / sample.count : nearest;
    atomicAdd(&shared.counts[label], 1);
    if (round == kFinalRound) work.labels[index] = label;
  }
  add_to_sums(x, work, round, count, shared);
  if (thread < work.clusters) atomicAdd(&work.counts[round * work.clusters + thread], shared.counts[thread]);
}

// The workspace is cleared, and then each round is a phase.
template <class T, int kClusters>
struct KMeans {
  static constexpr int kCount = 1 + kRounds;
  const T* x;
  Trajectory batch;
  int stride;

  __host__ __device__ Sample sample(int phase) const { return {batch.height, batch.width, phase - 1 == kFinalRound ? 1 : stride}; }
  __host__ __device__ int blocks(int phase) const { return phase ? ceil_div(sample(phase).count, kTokenThreads) : 1; }

  __device__ void run(int phase, Block block) const {
    const Trajectory work = batch.picture(block);
    phase ? cluster_round<T, kClusters>(x, work, sample(phase), phase - 1, block) : work.clear();
  }
};

}  // namespace

int label_tokens(const void* x, int half, const Trajectory& work, int batch, cudaStream_t stream) {
  int stride = 1;
  while (1LL * stride * stride * kSampleTarget < work.tokens()) ++stride;
  return with_type(half, [&](auto* type) {
    using T = std::remove_pointer_t<decltype(type)>;
    const T* features = static_cast<const T*>(x);
    if (work.clusters <= 8) return launch_phases(KMeans<T, 8>{features, work, stride}, batch, stream);
    launch_phases(KMeans<T, kMaxClusters>{features, work, stride}, batch, stream);
  });
}

}  // namespace cluie
